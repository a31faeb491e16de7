"""Running tests in a temporary copy of the tree, with or without a mutation."""

import compileall
import os
import py_compile
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.mutations.mutation import ROOT
from tests.mutations.witness import ASSERTED

PASSED, CAUGHT, BROKE, TIMED_OUT = "passed", "caught", "broke", "timed out"
_LONGEST_S = 600
_PYTEST = (
    "-m pytest -x -q --tb=short --show-capture=no -p no:cacheprovider -p tests.mutations.witness"
)


@dataclass(frozen=True)
class Trial:
    outcome: str
    output: str


@contextmanager
def _scratch():
    with tempfile.TemporaryDirectory(prefix="payops-mutation-") as folder:
        yield Path(folder).resolve()


@contextmanager
def snapshot():
    """Every trial starts from this, so an edit to the project meanwhile changes nothing."""
    with _scratch() as tree:
        for name in ("console", "examples", "static", "templates", "tests"):
            shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", tree)
        # Checked by hash: an edit within the same second must not leave the old bytecode in use.
        by_hash = py_compile.PycInvalidationMode.CHECKED_HASH
        compileall.compile_dir(tree / "console", quiet=2, invalidation_mode=by_hash)
        yield tree


def run_tests(tree, tests, mutation=None):
    with _scratch() as folder:
        copy = shutil.copytree(tree, folder / "tree")
        if mutation:
            (copy / mutation.file).write_text(mutation.source_in(tree), encoding="utf-8")
        try:
            done = subprocess.run(
                [sys.executable, *_PYTEST.split(), f"--basetemp={folder / 'tmp'}", *tests],
                cwd=copy,
                env=os.environ | {"PYTHONPATH": str(copy), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=_LONGEST_S,
            )
        except subprocess.TimeoutExpired:
            return Trial(TIMED_OUT, "")
    return Trial({0: PASSED, ASSERTED: CAUGHT}.get(done.returncode, BROKE), done.stdout)

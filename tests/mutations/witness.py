"""A pytest plugin that tells a failed assertion from any other way of failing."""

from pathlib import Path

import pytest

import console

ASSERTED = 42  # pytest's exit status if the first failure is a test's own assertion
_failures = []


def pytest_sessionstart(session):
    # The project is installed editable, so the real tree is importable too.
    if Path(console.__file__).resolve().parents[1] != Path.cwd():
        raise pytest.UsageError(f"{console.__file__} was imported, and not the copy")


def pytest_runtest_makereport(call):
    if call.excinfo:
        # An `assert` in the product is a crash, and one in a helper may be a wait that ran out.
        is_own = _raised_in(call.excinfo).name.startswith("test_")
        is_assertion = call.excinfo.errisinstance((AssertionError, pytest.fail.Exception))
        is_refusal_missing = "DID NOT RAISE" in str(call.excinfo.value)
        _failures.append(call.when == "call" and is_assertion and (is_own or is_refusal_missing))


def _raised_in(excinfo):
    return Path(excinfo.traceback[-1].path)


def pytest_sessionfinish(session):
    if _failures and _failures[0]:
        session.exitstatus = ASSERTED

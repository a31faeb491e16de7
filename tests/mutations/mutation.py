"""The safety rules, each with the one edit that removes it and the test that must notice."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Mutation:
    topic: str
    rule: str
    file: str
    old: str
    new: str
    test: str  # a pytest node id

    def source_in(self, tree):
        """The text of its file in that tree, without the rule."""
        source = (tree / self.file).read_text(encoding="utf-8")
        if (count := source.count(self.old)) != 1:
            raise LookupError(f"{self.rule}: {self.file} has {self.old!r} {count} times, not once")
        return source.replace(self.old, self.new)


MUTATIONS = [
    Mutation(path.stem, **entry)
    for path in sorted(Path(__file__).with_name("rules").glob("*.toml"))
    for entry in tomllib.loads(path.read_text(encoding="utf-8"))["mutation"]
]

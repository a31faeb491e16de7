"""What the parts of a run share."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.benchmarks.datasets import Datasets
from tests.benchmarks.installation import copy_database

_OPERATIONS, _STUCK = 1_000_000, 100_000


@dataclass
class Bench:
    scale: float
    folder: Path  # keeps the data sets between runs
    scratch: Path  # on the same disk, and gone when the run ends

    def scaled(self, count, at_least=1):
        return max(at_least, round(count * self.scale))

    @property
    def operations(self):
        return self.scaled(_OPERATIONS)

    @property
    def stuck(self):
        return self.scaled(_STUCK)

    @cached_property
    def large(self):
        return self._datasets.usual(self.operations)

    @cached_property
    def small(self):
        return self._datasets.usual(self.operations // 10)

    @cached_property
    def outage(self):
        return self._datasets.after_outage(self.operations, self.stuck)

    @cached_property
    def writable(self):
        """A copy of the large set, for the parts that add operations."""
        copy = copy_database(self.large, self.scratch / "writable.db")
        os.sync()  # or the first commit under measurement would write the whole copy
        return copy

    @cached_property
    def _datasets(self):
        return Datasets(self.folder, self.scratch)

"""What the parts of a run share."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.installation import create_database


@dataclass
class Bench:
    scale: float
    scratch: Path  # on the same disk as the data sets, and gone when the run ends

    def scaled(self, count, at_least=1):
        return max(at_least, round(count * self.scale))

    def writable(self):
        return create_database(self.scratch / f"{uuid.uuid4()}.db")

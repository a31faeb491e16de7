"""The real store on a scratch SQLite file, with commits that fail."""

import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from console.store import schema
from console.store.store import Store, StoreUnavailable
from tests.support.world import SECRET_KEY

_IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


@cache
def _empty_database():
    with tempfile.TemporaryDirectory(dir=_IN_MEMORY) as folder:
        path = Path(folder, "payops.db")
        store = Store(f"sqlite:///{path}", [SECRET_KEY])
        schema.upgrade(store)
        store.close()
        return path.read_bytes()


class FailingStore(Store):
    def __init__(self, world):
        self._world, self._folder = world, tempfile.TemporaryDirectory(dir=_IN_MEMORY)
        self.commits = 0
        path = Path(self._folder.name, "payops.db")
        path.write_bytes(_empty_database())
        super().__init__(
            f"sqlite:///{path}", [SECRET_KEY], clock=world.agenda.clock, random=world.random
        )

    @contextmanager
    def write(self):
        with super().write() as tx:
            yield tx
            if self._world.unlucky(self._world.plan.failed_commit_rate):
                tx.write_appended()
                self._world.strike("commit_failed", "database")
                raise StoreUnavailable("the disk is full")
        self.commits += 1

    def close(self):
        super().close()
        self._folder.cleanup()

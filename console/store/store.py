"""The database, as two kinds of transaction.

There is one writer at a time, on PostgreSQL as on SQLite. So whatever a transaction has read stays
true until it commits, the event feed is numbered in commit order, and the audit chain cannot fork.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from random import Random, SystemRandom

from sqlalchemy import exc, select

from console.domain.clock import Clock, system_clock
from console.store import engines
from console.store.columns import attach_keyring
from console.store.keyring import Keyring
from console.store.tables.audit import ChainKey
from console.store.transaction import Reading, Transaction


class StoreUnavailable(Exception):
    """The database is unreachable, full or busy. Unless it was lost mid-commit, nothing changed."""


class Store:
    def __init__(
        self,
        url: str,
        secrets: Sequence[str],
        *,
        clock: Clock | None = None,
        random: Random | None = None,
    ) -> None:
        self.engine = engines.open_engine(url)
        self.keyring = Keyring(secrets)
        attach_keyring(self.engine.dialect, self.keyring)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._server_clock = engines.ServerClock()
        self.clock: Clock = clock or (system_clock if self.is_sqlite else self._server_clock)
        self.random = random or SystemRandom()
        # Threads queue here; SQLite's own wait is a series of naps that a busy writer outruns.
        self._turn = threading.Lock()

    @cached_property
    def chain_key(self) -> bytes:
        with reporting_unavailable(), self.engine.connect() as connection:
            return connection.execute(select(ChainKey.key)).scalar_one()

    @contextmanager
    def read(self) -> Iterator[Reading]:
        """Rows stay readable after the block."""
        with reporting_unavailable(), self.engine.connect() as connection:
            engines.begin_reading(connection, self._server_clock)
            with Reading(connection, autoflush=False) as reading:
                self._equip(reading)
                yield reading

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits at the end of the block. Never call the network, or write() again, inside it."""
        if not self._turn.acquire(timeout=engines.LOCK_WAIT_S):
            raise StoreUnavailable("the database is busy")
        try:
            with reporting_unavailable(), self.engine.connect() as connection:
                engines.begin_writing(connection, self._server_clock)
                with Transaction(connection, expire_on_commit=False) as tx:
                    self._equip(tx)
                    tx.random = self.random
                    yield tx
                    tx.write_appended()
                    connection.commit()
        finally:
            self._turn.release()

    def close(self) -> None:
        self.engine.dispose()

    def _equip(self, session: Reading) -> None:
        session.now, session.keyring, session.chain_key = self.clock(), self.keyring, self.chain_key


@contextmanager
def reporting_unavailable() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
        raise StoreUnavailable(str(error.orig).partition("\n")[0]) from error
    except exc.TimeoutError as error:
        raise StoreUnavailable("every database connection is in use") from error

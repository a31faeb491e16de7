"""The database, as two kinds of transaction.

There is one writer at a time, on PostgreSQL as on SQLite. So whatever a transaction has read stays
true until it commits, the event feed is numbered in commit order, and the audit chain cannot fork.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from random import Random, SystemRandom

from sqlalchemy import Connection, exc, inspect, select

from console.domain.clock import Clock
from console.store.columns import attach_keyring
from console.store.continuity import Continuity, Position
from console.store.engines import LOCK_WAIT_S, Database, Loss
from console.store.keyring import Keyring
from console.store.postgresql import PostgreSQL
from console.store.sqlite import SQLite
from console.store.tables.audit import ChainKey
from console.store.tables.base import Base
from console.store.transaction import Reading, Transaction
from console.store.witness import Witness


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
        witness_dir: Path | None = None,
    ) -> None:
        """Without a `witness_dir`, commits are remembered only for as long as this object."""
        self.is_sqlite = url.startswith("sqlite")
        self.database: Database = SQLite(url, clock) if self.is_sqlite else PostgreSQL(url, clock)
        self.engine, self.clock = self.database.engine, self.database.clock
        self.keyring = Keyring(secrets)
        attach_keyring(self.engine.dialect, self.keyring)
        self.random = random or SystemRandom()
        # Makes a database that has gone back in time safe. Without it, such a one takes no write.
        self.on_loss: Callable[[Transaction, Loss], object] | None = None
        self._witness_dir = witness_dir
        self._continuity = Continuity(self.database)
        # Threads queue here; SQLite's own wait is a series of naps that a busy writer outruns.
        self._turn = threading.Lock()

    @cached_property
    def chain_key(self) -> bytes:
        with reporting_unavailable(), self.engine.connect() as connection:
            return connection.execute(select(ChainKey.key)).scalar_one()

    @cached_property
    def _witness(self) -> Witness | None:
        if self._witness_dir is None:
            return None
        url = self.engine.url
        address = f"{url.host} {url.port} {url.database} {url.query.get('host')}"
        return Witness(self._witness_dir, self.chain_key, address)

    @contextmanager
    def read(self) -> Iterator[Reading]:
        """Rows stay readable after the block."""
        with reporting_unavailable(), self.engine.connect() as connection:
            self.database.begin_reading(connection)
            with Reading(connection, autoflush=False) as reading:
                self._equip(reading)
                yield reading

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Commits at the end of the block. Never call the network, or write() again, inside it.

        If the database has gone back in time, `on_loss` runs first, in a commit of its own.
        """
        with self._connection_to_write() as connection:
            position = self._continuity.begin(connection, self._witness)
            while position.loss:
                self._deal_with(position.loss, connection, position)
                position = self._continuity.begin(connection, self._witness)
            if position.is_awaiting_others:
                raise StoreUnavailable(
                    "it has moved, and waits for every machine to confirm that nothing was lost"
                )
            with self.transaction_on(connection) as tx:
                yield tx
                tx.write_appended()
                self._continuity.commit(connection, self._witness, position)

    @contextmanager
    def write_restored(self) -> Iterator[Transaction]:
        """For a caller that knows of a restore, and does in this block what `on_loss` would."""
        with self._connection_to_write() as connection:
            position = self._continuity.find(connection, self._witness)
            with self._restoring(connection, position) as tx:
                yield tx

    def check_for_loss(self, shows: Callable[[Reading], Loss | None] | None = None) -> None:
        """Look now, as a write would. `shows` brings the caller's own evidence, under the lock."""
        with self.write():
            pass
        if shows:
            with self._connection_to_write() as connection:
                position = self._continuity.find(connection, self._witness)
                with self.transaction_on(connection) as tx:
                    loss = shows(tx)
                if loss:
                    self._deal_with(loss, connection, position)

    def close(self) -> None:
        self.database.close()

    def _deal_with(self, loss: Loss, connection: Connection, position: Position) -> None:
        if connection.scalar(select(ChainKey.key)) not in (self.chain_key, None):
            # Another installation's database has taken this address, and owes us no commits.
            connection.rollback()
            del self.chain_key, self._witness
            self._continuity = Continuity(self.database)
            return
        if self.on_loss is None:
            raise StoreUnavailable("it has gone back in time. Run `payops db restored`")
        with self._restoring(connection, position) as tx:
            self.on_loss(tx, loss)

    @contextmanager
    def _restoring(self, connection: Connection, position: Position) -> Iterator[Transaction]:
        # pg_restore gives a table its key once it has loaded the rows, all of which need the doubt.
        keys = inspect(connection).get_multi_pk_constraint()
        ours = (key for (_schema, table), key in keys.items() if table in Base.metadata.tables)
        if not all(key["constrained_columns"] for key in ours):
            raise StoreUnavailable("it is still being restored")
        with self.transaction_on(connection) as tx:
            yield tx
            tx.write_appended()
            self._continuity.commit_restored(connection, self._witness, position)

    @contextmanager
    def _connection_to_write(self) -> Iterator[Connection]:
        if not self._turn.acquire(timeout=LOCK_WAIT_S):
            raise StoreUnavailable("the database is busy")
        try:
            with reporting_unavailable():
                self.database.prepare_to_write()
                with self.engine.connect() as connection:
                    yield connection
        finally:
            self._turn.release()

    def transaction_on(self, connection: Connection) -> Transaction:
        tx = Transaction(connection, expire_on_commit=False)
        self._equip(tx)
        tx.random = self.random
        return tx

    def _equip(self, session: Reading) -> None:
        session.now, session.keyring, session.chain_key = self.clock(), self.keyring, self.chain_key


@contextmanager
def reporting_unavailable() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
        raise StoreUnavailable(str(error.orig).partition("\n")[0]) from error
    except sqlite3.OperationalError as error:
        raise StoreUnavailable(str(error)) from error
    except exc.TimeoutError as error:
        raise StoreUnavailable("every database connection is in use") from error

"""What differs between SQLite and PostgreSQL."""

import sqlite3
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event

from console.domain.clock import after

# A page gives up with a 503 rather than wait longer than this for the writer's lock.
LOCK_WAIT_S = 20
# A process that froze while it held the lock loses it after this long.
_FROZEN_WRITER_S = 10
_WRITER_LOCK = 0x7061796F7073  # "payops"

_SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "secure_delete=ON",  # an erased value, or one under a retired key, leaves no copy behind
    "cache_size=-16000",  # KiB: a batch's pages fit
    "wal_autocheckpoint=10000",  # pages: an index page that every turn changes is copied back once
)
_TAKE_LOCK = (
    f"SELECT set_config('lock_timeout', '{LOCK_WAIT_S}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{_FROZEN_WRITER_S}s', true), "
    f"pg_advisory_xact_lock({_WRITER_LOCK}), clock_timestamp()"
)


def open_engine(url: str) -> Engine:
    # Parameters stay out of error messages, and so out of logs.
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": 10, "max_overflow": 20}
    if url.startswith("sqlite"):
        # The connection used last has the pages that the next turn needs.
        options["pool_use_lifo"] = True
        engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_S}, **options)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    # Without these, a server that vanishes leaves a call hanging for a quarter of an hour.
    patience = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 15}
    return create_engine(
        url, pool_pre_ping=True, connect_args=patience, isolation_level="READ COMMITTED", **options
    )


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # we say BEGIN ourselves
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


class ServerClock:
    """PostgreSQL's time, carried forward between transactions, so all machines share one clock."""

    def __init__(self) -> None:
        self.set(datetime.now(UTC))

    def set(self, now: datetime) -> None:
        self._reading = (now.astimezone(UTC), _elapsed_s())

    def __call__(self) -> datetime:
        then, elapsed_s = self._reading
        return after(then, _elapsed_s() - elapsed_s)


def _elapsed_s() -> float:
    # Unlike the monotonic clock, this one runs on while the machine is suspended.
    boot_time = getattr(time, "CLOCK_BOOTTIME", None)
    return time.monotonic() if boot_time is None else time.clock_gettime(boot_time)


def begin_writing(connection: Connection, clock: ServerClock) -> None:
    """Wait to be the only writer, on either engine."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        clock.set(connection.exec_driver_sql(_TAKE_LOCK).one()[-1])


def begin_reading(connection: Connection, clock: ServerClock) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN")
    else:
        connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        clock.set(connection.exec_driver_sql("SELECT clock_timestamp()").scalar_one())

"""PostgreSQL: an advisory lock for the writer, the server's clock, and the server's identity."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from sqlalchemy import BigInteger, Connection, Text, TextClause, bindparam, create_engine, exc, text

from console.domain.clock import Clock, after
from console.store.engines import (
    ENGINE_OPTIONS,
    LAST_COMMITS,
    LOCK_WAIT_S,
    NUMBER_COMMIT,
    CommitRow,
    Database,
    Found,
)

# A process that froze while it held the lock loses it after this long.
_FROZEN_WRITER_S = 10
_WRITER_LOCK = 0x7061796F7073  # "payops"
_TAKE_LOCK = (
    f"SELECT set_config('lock_timeout', '{LOCK_WAIT_S}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{_FROZEN_WRITER_S}s', true), "
    # With `off`, a crash loses commits that were acknowledged. Every other value is durable.
    "CASE current_setting('synchronous_commit') "
    "WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END, "
    f"pg_advisory_xact_lock({_WRITER_LOCK}), clock_timestamp()"
)
# Another cluster; a promotion or a recovery; another database; tables made anew by pg_restore.
_IDENTITY_PARTS = (
    "(SELECT system_identifier FROM pg_control_system())",
    "left(pg_walfile_name(pg_current_wal_lsn()), 8)",
    "(SELECT oid FROM pg_database WHERE datname = current_database())",
    "to_regclass('last_commits')::oid",
)
# Statements share a round trip only if they have no parameters, so values go in as literals.
_COMMIT = text(
    NUMBER_COMMIT.format(wanted=":even_if_idle = 1 OR txid_current_if_assigned() IS NOT NULL")
    + "; COMMIT"
).bindparams(
    *(
        bindparam(name, type_=Text, literal_execute=True)
        for name in ("writer", "identity", "machine", "vouches_for")
    ),
    *(
        bindparam(name, type_=BigInteger, literal_execute=True)
        for name in ("number", "epoch", "at_s", "even_if_idle")
    ),
)


class PostgreSQL(Database):
    def __init__(self, url: str, clock: Clock | None) -> None:
        # Without these, a server that vanishes leaves a call hanging for a quarter of an hour.
        patience = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 15}
        self.engine = create_engine(
            url,
            pool_pre_ping=True,
            connect_args=patience,
            isolation_level="READ COMMITTED",
            **ENGINE_OPTIONS,
        )
        self._server_clock = ServerClock()
        self.clock = clock or self._server_clock

    def begin_reading(self, connection: Connection) -> None:
        connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        self._server_clock.set(connection.exec_driver_sql("SELECT clock_timestamp()").scalar_one())

    def begin_writing(self, connection: Connection) -> None:
        self._server_clock.set(connection.exec_driver_sql(_TAKE_LOCK).one()[-1])

    def begin_checked(self, connection: Connection, writers: Sequence[str]) -> Found:
        with connection.execute(self._lock_and_look, {"writers": writers or [""]}) as result:
            cursor: Any = result.cursor
            *_, now, identity = cursor.fetchone()
            cursor.nextset()
            rows = [CommitRow(*row) for row in cursor.fetchall()]
        self._server_clock.set(now)
        return Found(identity, None, rows)

    @cached_property
    def _lock_and_look(self) -> TextClause:
        """Two statements, since the first one's snapshot is from before its wait for the lock."""
        identity = f"concat_ws('/', {', '.join(filter(self._may_read, _IDENTITY_PARTS))})"
        writers = bindparam("writers", type_=Text, expanding=True, literal_execute=True)
        return text(f"{_TAKE_LOCK}, {identity}; {LAST_COMMITS}").bindparams(writers)

    def _may_read(self, expression: str) -> bool:
        """Any role may by default, but a managed service can withhold a function."""
        try:
            with self.engine.connect() as connection:
                connection.exec_driver_sql(f"SELECT {expression}")
        except (exc.ProgrammingError, exc.NotSupportedError):
            return False
        return True

    def commit(self, connection: Connection, row: Mapping[str, Any], *, even_if_idle: bool) -> bool:
        written = connection.execute(_COMMIT, {**row, "even_if_idle": int(even_if_idle)}).rowcount
        connection.commit()  # tells SQLAlchemy; the driver has nothing left to send
        return written > 0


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

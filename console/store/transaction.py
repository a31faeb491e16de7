"""A write transaction: one moment, one commit, and rows that are only ever appended."""

import hmac
import re
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from random import Random
from typing import Any

from sqlalchemy import Table, func, insert, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import InstrumentedAttribute, Session

from console.store.keyring import Keyring
from console.store.tables.base import Base

_EVENT_ID = re.compile(r"(evt_([0-9a-f]{12})[0-9a-f]{11})[0-9a-f]{9}")


class Reading(Session):
    """A consistent view. It takes no lock and must not write."""

    now: datetime
    keyring: Keyring
    chain_key: bytes

    def issued_at(self, event_id: str) -> datetime | None:
        """When this installation gave out an event's id, or None if it never did."""
        parts = _EVENT_ID.fullmatch(event_id)
        if parts is None or not hmac.compare_digest(self._signed(parts[1]), event_id):
            return None
        return datetime.fromtimestamp(int(parts[2], 16) / 1000, UTC)

    def _signed(self, start: str) -> str:
        return start + hmac.digest(self.chain_key, start.encode(), "sha256").hex()[:9]


class Transaction(Reading):
    random: Random

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._appended: defaultdict[tuple[type[Base], tuple[str, ...]], list[dict[str, Any]]]
        self._appended = defaultdict(list)
        self._sequences: dict[type[Any], int] = {}

    def new_uuid(self) -> uuid.UUID:
        """A UUIDv7 (RFC 9562), which Python 3.11 cannot make."""
        milliseconds = int(self.now.timestamp() * 1000)
        high, low = self.random.getrandbits(12), self.random.getrandbits(62)
        return uuid.UUID(int=milliseconds << 80 | 7 << 76 | high << 64 | 2 << 62 | low)

    def new_id(self, prefix: str) -> str:
        """An event's id ends in a signature, so that it is known as ours after a restore."""
        drawn = f"{prefix}_{self.new_uuid().hex}"
        parts = _EVENT_ID.fullmatch(drawn)
        return self._signed(parts[1]) if parts else drawn

    def next_in(self, column: InstrumentedAttribute[int]) -> int:
        """The next number of a sequence without gaps. The writer's lock makes it ours alone."""
        table = column.parent.class_
        if table not in self._sequences:
            self._sequences[table] = self.connection().scalar(select(func.max(column))) or 0
        self._sequences[table] += 1
        return self._sequences[table]

    def append(self, table: type[Base], **row: Any) -> None:
        """Insert at commit, in as few statements as can be. Until then no query sees the row."""
        self._appended[table, tuple(row)].append(row)

    def write_appended(self) -> None:
        self.flush()
        for (model, _columns), rows in self._appended.items():
            table = model.metadata.tables[model.__tablename__]
            self.connection().execute(self._insert(table), rows)
        self._appended.clear()

    def _insert(self, table: Table) -> Any:
        if not table.info.get("repeats_are_harmless"):
            return insert(table)
        return upsert(self.connection().dialect.name, table).on_conflict_do_nothing()


def upsert(engine: str, table: Any) -> Any:
    """An INSERT that can say what to do on a conflict, which each engine spells for itself."""
    return (sqlite if engine == "sqlite" else postgresql).insert(table)

"""Each entry's link is a keyed hash of the entry and of the link before it."""

import hmac
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from console.store.tables.audit import AuditEntry
from console.store.transaction import Reading

_LINKED = ("sequence", "actor", "via", "address", "action", "subject_id", "refusal", "details")


@dataclass(frozen=True, slots=True)
class Head:
    sequence: int = 0
    link: str = ""

    def __str__(self) -> str:
        return f"{self.sequence}:{self.link}"


def head(reading: Reading) -> Head:
    newest = select(AuditEntry.sequence, AuditEntry.link).order_by(AuditEntry.sequence.desc())
    return Head(*(reading.execute(newest.limit(1)).first() or ()))


def link_for(key: bytes, previous_link: str, entry: Mapping[Any, Any]) -> str:
    fields = [previous_link, entry["at"].isoformat(), *(entry[name] for name in _LINKED)]
    return hmac.new(key, json.dumps(fields).encode(), "sha256").hexdigest()

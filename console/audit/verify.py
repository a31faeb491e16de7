"""Walks the chain from its first entry, and says where it is broken."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import RowMapping, select

from console.audit.chain import Head, link_for
from console.store.store import Store
from console.store.tables.audit import AuditEntry

_BATCH = 2000
_MOST_SHOWN = 20
_HEAD = re.compile(r"([1-9]\d{0,17}):([0-9a-f]{64})|0:", re.ASCII)


@dataclass(slots=True)
class Verification:
    head: Head = field(default_factory=Head)
    entries: int = 0
    break_count: int = 0
    first_breaks: list[str] = field(default_factory=list)

    def add_break(self, sentence: str) -> None:
        self.break_count += 1
        if self.break_count <= _MOST_SHOWN:
            self.first_breaks.append(sentence)


def parse_head(text: str) -> Head | None:
    match = _HEAD.fullmatch(text.strip().lower())
    return Head(int(match[1] or 0), match[2] or "") if match else None


def verify(store: Store, earlier: Head | None = None) -> Verification:
    """A chain whose newest entries were cut is still whole, so only an `earlier` head shows it."""
    found = Verification()
    try:
        for entry in _entries(store):
            _check(store.chain_key, found, entry)
            if earlier and found.head.sequence == earlier.sequence and found.head != earlier:
                found.add_break(f"Entry {earlier.sequence} is not the one that the head names.")
    except (ValueError, TypeError):  # SQLite lets any value into any column
        found.add_break(f"An entry after {found.head.sequence} was edited, and cannot be read.")
        return found
    if earlier and found.head.sequence < earlier.sequence:
        found.add_break(
            f"The tail was cut: the chain ends at entry {found.head.sequence}, "
            f"and once reached {earlier.sequence}."
        )
    return found


def _check(key: bytes, found: Verification, entry: RowMapping) -> None:
    expected, sequence = found.head.sequence + 1, entry["sequence"]
    if sequence == expected + 1:
        found.add_break(f"Entry {expected} was removed.")
    elif sequence > expected:
        found.add_break(f"Entries {expected} to {sequence - 1} were removed.")
    elif entry["link"] != link_for(key, found.head.link, entry):
        found.add_break(f"Entry {sequence} does not match its link: it was edited or moved.")
    found.head = Head(sequence, entry["link"])
    found.entries += 1


def _entries(store: Store) -> Iterator[RowMapping]:
    first = query = select(AuditEntry.__table__).order_by(AuditEntry.sequence).limit(_BATCH)
    while True:
        with store.read() as reading:
            batch = reading.execute(query).mappings().all()
        yield from batch
        if len(batch) < _BATCH:
            return
        query = first.where(AuditEntry.sequence > batch[-1]["sequence"])

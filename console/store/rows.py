"""Finding a row by an id that came from outside."""

from typing import TypeVar

from console.domain.refusals import NotFound
from console.store.tables.base import Base
from console.store.transaction import Reading

_Row = TypeVar("_Row", bound=Base)


def existing(reading: Reading, table: type[_Row], row_id: str) -> _Row:
    """No id holds a NUL or a lone surrogate, and a database driver would fail on one."""
    row = reading.get(table, row_id) if row_id.isprintable() else None
    if row is None:
        raise NotFound(row_id)
    return row

"""Alembic's entry. `console.store.schema` hands it a connection, already in a transaction."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import TypeDecorator

from console.discovery import modules_of
from console.store.tables.base import Base


def _as_plain_type(what: str, item: Any, _context: object) -> str | Literal[False]:
    """A migration names SQLAlchemy's types only, so that it outlives ours."""
    if what == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    if what == "type" and hasattr(item, "enums"):
        return f"sa.String(length={item.length})"
    return False


modules_of("console.store.tables")
context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_item=_as_plain_type,
    transactional_ddl=True,
)
context.run_migrations()

"""Creating the database, migrating it, and refusing one that does not match this code."""

import os
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, insert, select

from console.store import engines
from console.store.store import Store, reporting_unavailable
from console.store.tables.audit import ChainKey

_MIGRATIONS = Path(__file__).with_name("migrations")


class SchemaMismatch(Exception):
    """The message says which command to run."""


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    return config


def revisions() -> list[str]:
    """Oldest first."""
    scripts = ScriptDirectory.from_config(alembic_config())
    return [script.revision for script in scripts.walk_revisions()][::-1]


def upgrade(store: Store, revision: str = "head") -> None:
    if store.is_sqlite:
        Path(str(store.engine.url.database)).touch(mode=0o600)
    with reporting_unavailable(), store.engine.connect() as connection:
        engines.begin_writing(connection, engines.ServerClock())
        _refuse_if_newer(_revision_of(connection))
        command.upgrade(alembic_config(connection), revision)
        if connection.scalar(select(ChainKey.key)) is None:
            connection.execute(insert(ChainKey).values(id=1, key=os.urandom(32)))
        connection.commit()


def check(store: Store) -> None:
    """Raises SchemaMismatch, or WrongKey if the secret key does not open the database."""
    current = None
    # Connecting would leave an empty SQLite file behind.
    if not store.is_sqlite or Path(str(store.engine.url.database)).exists():
        with reporting_unavailable(), store.engine.connect() as connection:
            current = _revision_of(connection)
    _refuse_if_newer(current)
    if current is None:
        raise SchemaMismatch("The database has not been created. Run `payops db upgrade`.")
    if current != revisions()[-1]:
        raise SchemaMismatch("The database is older than this code. Run `payops db upgrade`.")
    with store.read():
        pass


def _revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def _refuse_if_newer(current: str | None) -> None:
    if current is not None and current not in revisions():
        raise SchemaMismatch(
            f"The database (schema {current}) is newer than this code. Install the newer release "
            "with `pip install --upgrade`, or go back with `payops db restore BACKUP`."
        )

"""For developers: `python -m console.store.new_migration "What changed."`"""

import secrets
import tempfile
from contextlib import closing

import click
from alembic import command

from console.store import schema
from console.store.store import Store


@click.command()
@click.argument("message")
def new_migration(message: str) -> None:
    """Write a migration for what the models have and the migrations lack."""
    number = f"{int(schema.revisions()[-1]) + 1:04}"
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Store(f"sqlite:///{folder}/scratch.db", [secrets.token_hex()])) as store,
    ):
        schema.upgrade(store)
        with store.engine.connect() as connection:
            config = schema.alembic_config(connection)
            command.revision(config, message, autogenerate=True, rev_id=number)


if __name__ == "__main__":
    new_migration()

"""`payops db`: looking after the database."""

from contextlib import closing

import click

from console.config import load_settings
from console.runtime import open_store
from console.store import schema


@click.group("db")
def command() -> None:
    """Look after the database."""


@command.command()
def upgrade() -> None:
    """Create the database, or migrate it to this release."""
    with closing(open_store(load_settings())) as store:
        schema.upgrade(store)
    click.echo(f"The database is at schema {schema.revisions()[-1]}.")

"""`payops db backup`, `restore` and `restored`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
from sqlalchemy import URL

from console.cli.context import operator
from console.config import Settings, load_settings
from console.operations.restore import Restored, mark_restored
from console.operations.upgrade import upgrade_database
from console.runtime import open_runtime, open_store
from console.store import backup as files
from console.store import schema

_NEXT_STEPS = """\
Open operations, now in doubt: {restored.operations}. Requests made void: {restored.requests}.
Every send and release is held, and everybody is signed out.
Take away again any role, person or token that was removed after the backup.
Start the console, let it look everything up, and have a finance user resume."""


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy a SQLite database to FILE, while it is in use."""
    settings = load_settings()
    with _live_file(settings, "use pg_dump") as live:
        if not live.exists():
            raise click.ClickException(f"There is no database at {live}.")
        files.back_up(live, file)
    click.echo(f"Wrote and checked {file}. It opens only with today's secret_key.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Replace a SQLite database with the backup FILE."""
    settings = load_settings()
    with _live_file(settings, "use pg_restore") as live:
        files.refuse_if_in_use(live)
        with files.checked_copy(file, live.parent) as copy:
            url = URL.create("sqlite", database=str(copy)).render_as_string()
            scratch = {"database_url": url, "witness_dir": copy.parent}
            marked = _distrust(settings.model_copy(update=scratch), str(file))
            kept = files.replace(live, copy)
    click.echo(f"Restored {file}." + (f" The database it replaced is {kept}." if kept else ""))
    click.echo(_NEXT_STEPS.format(restored=marked))


@click.command()
def restored() -> None:
    """Start a restore's hold now, without waiting for the console to notice."""
    click.echo(_NEXT_STEPS.format(restored=_distrust(load_settings(), "The database")))


@contextmanager
def _live_file(settings: Settings, on_postgresql: str) -> Iterator[Path]:
    store = open_store(settings)  # it connects only when used
    if not store.is_sqlite:
        raise click.ClickException(f"This command is for SQLite. On PostgreSQL, {on_postgresql}.")
    try:
        yield schema.sqlite_file(store).resolve()
    except files.BackupError as error:
        raise click.ClickException(str(error)) from error


def _distrust(settings: Settings, name: str) -> Restored:
    with closing(open_store(settings)) as store:
        if schema.current_revision(store) is None:
            raise click.ClickException(f"{name} holds none of the console's tables.")
        upgrade_database(store, settings.open_gateways())
    runtime = open_runtime(settings)
    with closing(runtime.store):
        return mark_restored(runtime, operator())

"""The databases under measurement. They are built once for each schema, and kept."""

import hashlib
import shutil
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from tests.benchmarks import cloning, seeds
from tests.benchmarks.installation import copy_database, create_database

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
STUCK_EVERY = 200
_END = NOW - timedelta(minutes=31)  # so that whatever is still open is overdue
_DAYS, _OUTAGE_DAYS = 90, 1


class Datasets:
    def __init__(self, folder, scratch):
        self._seeds_file = create_database(scratch / "seeds.db")
        self._seeds = seeds.sow(self._seeds_file)
        with closing(sqlite3.connect(self._seeds_file)) as connection:
            self._indexes = _definitions(connection, "index")
            tables = _definitions(connection, "table")
            revision = connection.execute("SELECT * FROM alembic_version").fetchall()
        recipe = [Path(file).read_text() for file in (__file__, cloning.__file__, seeds.__file__)]
        lines = [sorted(sql.replace(",", "").splitlines()) for _, sql in sorted(tables.items())]
        key = hashlib.sha256(repr((lines, revision, recipe)).encode()).hexdigest()[:12]
        self._folder, self._scratch = folder / f"data-{key}", scratch
        for outdated in set(folder.glob("data-*")) - {self._folder}:
            shutil.rmtree(outdated)
        self._folder.mkdir(exist_ok=True)

    def usual(self, count):
        """Three months of operations, of which 0.5% are stuck."""
        planned = cloning.plan(self._seeds, count, stuck_every=STUCK_EVERY, end=_END, days=_DAYS)
        return self._kept(f"usual-{count}.db", planned)

    def after_outage(self, count, stuck):
        """The usual ones, and a last day that brings the stuck ones up to this number."""
        more = stuck - count // STUCK_EVERY
        planned = cloning.plan(self._seeds, more, stuck_every=1, end=_END, days=_OUTAGE_DAYS)
        return self._kept(f"outage-{count}-{stuck}.db", planned, self.usual(count))

    def _kept(self, name, planned, base=None):
        file = self._folder / name
        if not file.exists():
            click.echo(f"Building {file}", err=True)
            unfinished = self._scratch / name
            copy_database(base, unfinished) if base else create_database(unfinished)
            with _loading(unfinished) as connection:
                if not base:
                    self._index(connection, {})
                connection.execute("ATTACH ? AS seeds", [str(self._seeds_file)])
                cloning.clone(connection, planned)
            unfinished.rename(file)
        with closing(sqlite3.connect(file)) as connection:
            self._index(connection, self._indexes)
        return file

    @staticmethod
    def _index(connection, wanted):
        """So that trying an index does not take new data."""
        present = _definitions(connection, "index")
        for name, _ in present.items() - wanted.items():
            connection.execute(f"DROP INDEX {name}")
        for _, sql in wanted.items() - present.items():
            connection.execute(sql)


def _definitions(connection, kind):
    query = "SELECT name, sql FROM sqlite_master WHERE type = ? AND sql IS NOT NULL"
    return dict(connection.execute(query, [kind]))


@contextmanager
def _loading(file):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        for pragma in ("journal_mode=OFF", "synchronous=OFF", "cache_size=-1000000"):
            connection.execute(f"PRAGMA {pragma}")
        yield connection
        connection.execute("PRAGMA main.journal_mode=WAL")

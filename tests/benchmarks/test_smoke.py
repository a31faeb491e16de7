"""The benchmarks keep up with the schema and the pages. No time is asserted."""

import sqlite3
from contextlib import closing

from tests.benchmarks.bench import Bench
from tests.benchmarks.console_site import console_on
from tests.benchmarks.pages import picks_from


def test_clones_have_the_stated_mix_and_the_console_finds_and_shows_them(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.benchmarks.console_site.configure_logging", lambda _level: None)
    database = Bench(0.002, tmp_path, tmp_path).large
    with closing(sqlite3.connect(database)) as connection:
        operations, stuck, attempts = connection.execute(
            "SELECT count(*), count(urgency), (SELECT count(*) FROM attempts) FROM operations"
        ).fetchone()
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []
    assert (operations, stuck, round(attempts / operations, 2)) == (2000, 10, 1.5)
    with console_on(database, tmp_path / "web.log") as (visitor, token):
        for id_, trace_id, external_id in picks_from(database, 5):
            assert external_id in visitor.page(f"/operations/{id_}")
            for pasted in (trace_id, external_id):
                visitor.page("/search", {"q": pasted, "csrf_token": token}, status=303)
                assert id_ in visitor.location

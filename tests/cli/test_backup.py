import shutil
import sqlite3
import stat
import threading
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import select

from console.store import backup, schema
from console.store.store import Store
from console.store.tables.control import Hold
from console.store.tables.operations import OperationRow
from tests.support.commands import fails, run_in, succeeds
from tests.support.world import SECRET_KEY


@pytest.fixture
def live(world):
    return schema.sqlite_file(world.store)


@pytest.fixture
def file(world, tmp_path_factory):
    """A backup of one waiting withdrawal. The stopped database has a second."""
    path = tmp_path_factory.mktemp("backups") / "cópia 100% #1?.db"
    world.submit()
    succeeds(run_in(world, "db", "backup", path))
    world.submit()
    world.store.close()
    return path


def count(path, table="operations"):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def assert_restored(world, operations=1):
    world.restart()
    assert world.rows(select(OperationRow.state)) == ["unknown"] * operations
    assert world.rows(select(Hold.reason)) == ["restore"]


def test_a_backup_is_one_private_file(file):
    assert list(file.parent.iterdir()) == [file]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert count(file) == 1


def test_a_backup_of_a_database_in_use_is_one_moment(world, live, tmp_path):
    writer = threading.Thread(target=lambda: [world.submit() for _ in range(60)])
    world.submit()
    writer.start()
    copies = [tmp_path / f"{number}.db" for number in range(5)]
    for copy in copies:
        backup.back_up(live, copy)
    writer.join()

    assert all(0 < count(copy) == count(copy, "events") for copy in copies)


def test_a_backup_overwrites_nothing(world, file, live):
    for target in (file, live):
        before = target.read_bytes()
        assert "exists already" in fails(run_in(world, "db", "backup", target))
        assert target.read_bytes() == before


def test_a_backup_into_a_missing_folder_names_it(world, tmp_path):
    message = fails(run_in(world, "db", "backup", tmp_path / "nowhere/backup.db"))
    assert "nowhere: No such file or directory" in message


@pytest.mark.parametrize(("name", "instead"), [("backup", "pg_dump"), ("restore", "pg_restore")])
def test_postgresql_is_left_to_its_own_tools(world, live, name, instead):
    url = "postgresql+psycopg://payops@127.0.0.1/payops"
    assert instead in fails(run_in(world, "db", name, live, database_url=url))


def test_a_backup_copied_into_place_needs_no_witness_to_be_held(world, file, live):
    shutil.copy(file, live)
    shutil.rmtree(world.runtime.settings.witness_dir)

    succeeds(run_in(world, "token", "add", "platform"))

    assert_restored(world)
    assert world.rows(select(Hold.note)) == ["backup_file"]


def test_a_restore_keeps_what_it_replaces_and_leaves_the_backup_alone(world, file, live):
    before = file.read_bytes()

    output = succeeds(run_in(world, "db", "restore", file))

    (kept,) = set(live.parent.iterdir()) - {live}
    assert str(kept) in output
    assert (count(kept), file.read_bytes()) == (2, before)
    assert stat.S_IMODE(live.stat().st_mode) == 0o600
    assert_restored(world)
    world.work()
    assert world.rows(select(Hold.note)) == ["declared"]
    world.restart(database_url=f"sqlite:///{kept}")
    world.work()
    assert world.rows(select(Hold.note)) == ["backup_file"]


def test_the_copy_is_marked_before_it_takes_the_live_name(world, file, monkeypatch):
    holds, replace = [], Path.replace

    def watched(copy, target):
        holds.append(count(shutil.copy(copy, file.with_name("seen.db")), "holds"))
        return replace(copy, target)

    monkeypatch.setattr(Path, "replace", watched)
    succeeds(run_in(world, "db", "restore", file))

    assert holds == [1]


def test_a_restore_is_refused_while_the_database_is_in_use(world, file):
    world.submit()
    assert "is in use" in fails(run_in(world, "db", "restore", file))
    assert len(world.rows(select(OperationRow))) == 3


@pytest.mark.parametrize("content", [None, b"", b"not a database " * 1000])
def test_a_lost_or_ruined_database_can_be_restored(world, file, live, content):
    live.unlink() if content is None else live.write_bytes(content)
    succeeds(run_in(world, "db", "restore", file))
    assert_restored(world)


@pytest.mark.parametrize("loses_its_file", [False, True])
def test_the_log_of_a_crashed_database_is_not_played_into_the_restored_one(
    world, file, live, loses_its_file
):
    world.submit()
    log = Path(f"{live}-wal")
    crashed = {path: path.read_bytes() for path in (live, log)}
    world.store.close()
    for path, content in crashed.items():
        path.write_bytes(content)
    if loses_its_file:
        live.unlink()

    succeeds(run_in(world, "db", "restore", file))

    assert_restored(world)
    assert [count(kept) for kept in live.parent.glob("*Z")] == ([] if loses_its_file else [3])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "none of the console's tables"),
        (lambda data: b"id;amount\n" * 100, "not a database"),
        (lambda data: data[: len(data) // 2], "malformed"),
        (lambda data: data[:-4096] + b"\xff" * 4096, "damaged|malformed"),
    ],
)
def test_a_bad_backup_replaces_nothing(world, file, live, spoil, cause):
    file.write_bytes(spoil(file.read_bytes()))

    message = fails(run_in(world, "db", "restore", file))

    assert any(word in message for word in cause.split("|")), message
    assert (list(live.parent.iterdir()), count(live)) == ([live], 2)
    succeeds(run_in(world, "audit", "verify"))


def test_a_backup_from_a_newer_release_replaces_nothing(world, file, live):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")

    assert "newer than this code" in fails(run_in(world, "db", "restore", file))
    assert count(live) == 2


def test_a_backup_under_another_key_replaces_nothing(world, file, live):
    result = run_in(world, "db", "restore", file, secret_key=SECRET_KEY[::-1])
    assert "secret_key is not" in fails(result)
    assert count(live) == 2


def test_a_backup_of_an_older_schema_is_migrated(world, file):
    older = file.with_name("older.db")
    with closing(Store(f"sqlite:///{older}", [SECRET_KEY])) as store:
        schema.upgrade(store, schema.revisions()[0])

    succeeds(run_in(world, "db", "restore", older))

    assert_restored(world, operations=0)

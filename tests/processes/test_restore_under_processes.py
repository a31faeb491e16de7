"""The database is put back under processes that keep running."""

import shutil
import subprocess
import sys

import pytest
from sqlalchemy import select

from console.config import ConfigError
from console.runtime import open_runtime
from console.store.schema import sqlite_file
from console.store.tables.audit import AuditEntry
from console.store.tables.control import Heartbeat, Hold
from tests.support.processes import until

CAN_LOCK = """
import sqlite3, sys
sqlite3.connect(sys.argv[1], timeout=0).executescript(
    "PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE"
)
"""


@pytest.mark.parametrize("commands", [["serve --port=0 --no-worker"], ["worker", "worker"]])
def test_an_idle_process_starts_the_hold_by_itself_and_only_once(installation, tmp_path, commands):
    store = installation.runtime.store
    live = sqlite_file(store)
    store.close()
    copy = shutil.copy(live, tmp_path / "copy.db")
    for process in [installation.payops(*command.split()) for command in commands]:
        process.says("Serving on|Working for")
    until(lambda: len(installation.rows(select(Heartbeat))) == commands.count("worker"))
    installation.submit()
    store.close()

    for file in tmp_path.glob("payops.db*"):
        file.unlink()
    copy.replace(live)

    until(lambda: installation.rows(select(Hold.note)) == ["commit_missing"])
    until(lambda: len(installation.rows(select(Heartbeat))) == commands.count("worker"))
    assert installation.rows(select(AuditEntry.action)).count("restore") == 1
    assert "gone back in time" in "".join(process.output for process in installation.processes)


def test_reading_the_file_alone_does_not_drop_the_processs_lock_on_it(world):
    world.submit()
    world.restart()
    world.submit()
    with world.store.read():
        world.store.close()  # examines the file, and leaves the reader's connection open
        command = [sys.executable, "-c", CAN_LOCK, sqlite_file(world.store)]
        assert b"locked" in subprocess.run(command, capture_output=True, check=False).stderr


def test_a_witness_folder_that_cannot_be_made_is_named(world):
    folder = sqlite_file(world.store) / "witness"
    with pytest.raises(ConfigError, match=rf"{folder}.*Set witness_dir"):
        open_runtime(world.runtime.settings.model_copy(update={"witness_dir": folder}))

"""The console under measurement. Every setting but the addresses and secrets is the default."""

import itertools
import shutil
import sqlite3
import uuid
from contextlib import closing

from console.config import Settings
from console.domain.states import Kind
from console.operations import intake
from console.runtime import open_runtime, open_store
from console.store import schema
from tests.support.processes import as_toml
from tests.support.world import PLATFORM, SECRET_KEY, sample_body

KEY_ID, SECRET = "key_test_0123456789abcdef", "a gateway secret for benchmarks only"
UNUSED_GATEWAY = "https://gateway.example"  # for pages and imports, which call none
_BATCH = 500


def gateway_at(base_url):
    return {"profile": "dracma", "base_url": base_url, "key_id": KEY_ID, "secret": SECRET}


def basics(database):
    return {"database_url": f"sqlite:///{database}", "secret_key": SECRET_KEY}


def settings_for(database, base_url):
    return Settings(**basics(database), gateways={"main": gateway_at(base_url)})


def write_config(folder, database, base_url):
    file = folder / "payops.toml"
    file.write_text(as_toml(basics(database), gateway_at(base_url)))
    return file


def count_operations(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT count(*) FROM operations").fetchone()[0]


def copy_database(database, target):
    """Without its commits, or the console would take the copy for a restore."""
    shutil.copyfile(database, target)
    with closing(sqlite3.connect(target)) as connection, connection:
        connection.execute("DELETE FROM last_commits")
    return target


def create_database(database):
    store = open_store(Settings(**basics(database)))
    schema.upgrade(store)
    store.close()
    return database


def withdrawals(count):
    """New external ids, each with its body."""
    ids = [f"wdr_{uuid.uuid4()}" for _ in range(count)]
    return [(id_, sample_body("dracma", "withdrawal", id_)) for id_ in sorted(ids)]


def submit(settings, bodies):
    runtime = open_runtime(settings)
    gateway, kind = runtime.gateways["main"], Kind.WITHDRAWAL
    submissions = (
        intake.Submission(gateway, kind, gateway.read_payment(kind, body), body)
        for _, body in bodies
    )
    while batch := list(itertools.islice(submissions, _BATCH)):
        with runtime.store.write() as tx:
            intake.take_in(tx, runtime, batch, PLATFORM)
    runtime.store.close()

from pathlib import Path

import pytest

from console.store.schema import sqlite_file
from tests.support.personal_data import PERSONAL, full_workflow, tables_with
from tests.support.world import SECRET_KEY


def assert_unreadable(stored, world, operation):
    assert operation.external_id.encode() in stored, "this search would find nothing at all"
    for text in (*PERSONAL, operation.customer_ref, SECRET_KEY, world.sandbox.secret):
        assert text.encode() not in stored
        assert text.encode().hex().encode() not in stored  # as pg_dump writes bytes


@pytest.mark.usefixtures("both_profiles")
def test_the_database_file_and_its_log_hold_no_personal_data(world):
    paid, *_ = full_workflow(world)
    assert tables_with(world.store, PERSONAL) >= {"operations", "attempts", "approval_requests"}
    file = sqlite_file(world.store)

    assert_unreadable(Path(f"{file}-wal").read_bytes(), world, paid)
    world.store.close()
    assert_unreadable(file.read_bytes(), world, paid)


@pytest.mark.parametrize("both_engines", ["postgresql"], indirect=True)
def test_a_pg_dump_holds_no_personal_data(world, postgres, both_engines):
    paid, *_ = full_workflow(world)

    address = world.runtime.settings.database_url.replace("+psycopg", "")
    assert_unreadable(postgres.run("pg_dump", address).stdout, world, paid)

import resource

import pytest
from sqlalchemy import text

from console.store.store import StoreUnavailable
from tests.support.processes import until
from tests.support.programs import missing
from tests.support.web import signed_in, signed_out


def test_a_full_disk_stops_sends_and_gives_a_clear_503(installation):
    if not hasattr(resource, "prlimit"):
        missing("prlimit", "run the tests on Linux")
    server = installation.payops("serve", "--port=0")
    url, later = server.url, installation.new_external_id()
    usual = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (0, usual[1]))

    due = installation.submit().external_id
    server.says("database unavailable; nothing is sent")
    answer = installation.post(url, later)
    assert (answer.status_code, answer.json()["code"]) == (503, "unavailable")
    assert not installation.sandbox.requests("create")

    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, usual)
    assert installation.post(url, later).status_code == 201
    until(installation.all_closed)
    installation.judge([due, later])


@pytest.mark.parametrize("both_engines", ["postgresql"], indirect=True)
def test_a_lost_database_stops_sends_and_gives_a_clear_503(world, postgres, both_engines):
    operation, client = world.submit(), signed_in(world, world.person("support"))
    name = world.store.engine.url.database
    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.execute(
        f"SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '{name}'"
    )

    with pytest.raises(StoreUnavailable):
        world.work()
    page, ready = client.get(f"/operations/{operation.id}"), client.get("/readyz")
    assert (page.status_code, "The database is unavailable" in page.text) == (503, True)
    assert (ready.status_code, ready.json) == (503, {"status": "database_unavailable"})
    assert client.get("/healthz").status_code == 200
    assert not world.sends(operation)

    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    world.work()
    assert (world.payments(operation), client.get("/readyz").status_code) == (1, 200)


def test_a_process_that_an_upgrade_left_behind_is_alive_but_not_ready(world):
    client = signed_out(world)
    assert client.get("/readyz").status_code == 200

    with world.store.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))

    ready = client.get("/readyz")
    assert (ready.status_code, ready.json) == (503, {"status": "database_mismatch"})
    assert client.get("/healthz").status_code == 200

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event, select

from console.api import schemas
from console.domain.states import Kind
from console.operations import intake
from console.runtime import open_runtime
from console.store.tables.history import Event
from tests.support.api import OPERATIONS, fields_at_fault, problem
from tests.support.world import PLATFORM

EVENTS = "/api/v1/events"


def ids(api, **query):
    return [each["id"] for each in api.get(OPERATIONS, query_string=query).json["data"]]


@pytest.mark.usefixtures("both_engines")
def test_the_list_filters(world, api):
    paid, refused = world.paid(), world.refused()
    assert ids(api, external_id=paid.external_id) == [paid.id]
    assert ids(api, external_id="", state="refused", trace_id="", cursor="") == [refused.id]
    assert ids(api, trace_id=refused.trace_id, state="refused") == [refused.id]
    assert ids(api, trace_id=refused.trace_id, state="succeeded") == []
    assert ids(api, trace_id=paid.external_id) == []
    page = schemas.OperationPage.model_validate(
        api.get(OPERATIONS, query_string="state=refused").json
    )
    assert page.data[0].problem["code"] == "insufficient_operation_balance"


@pytest.mark.usefixtures("both_engines")
def test_paging_shows_each_operation_once_while_new_ones_arrive(world, api):
    stored = []
    for number in range(6):
        stored.append(world.submit())
        world.clock.advance(number % 2)
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get(OPERATIONS, query_string={"limit": 3, "cursor": cursor}).json
        seen, cursor = seen + [each["id"] for each in page["data"]], page["next_cursor"]
        world.submit()
    stored.sort(key=lambda operation: (operation.created_at, operation.id), reverse=True)
    assert seen == [operation.id for operation in stored]


@pytest.mark.parametrize(
    ("query", "index"),
    [
        ("", "by_age"),
        ("state=unknown", "by_state (state=? AND (created_at,id)<(?,?))"),
        ("state=unknown&external_id=x", "(external_id=?)"),
        ("state=unknown&trace_id=x", "(term=?)"),
    ],
)
def test_every_list_goes_by_an_index(world, api, query, index):
    cursor, statements = world.submit().id, []
    event.listen(world.store.engine, "before_cursor_execute", lambda *c: statements.append(c[2:4]))
    api.get(f"{OPERATIONS}?{query}&cursor={cursor}")
    statement, parameters = statements[-1]
    with world.store.engine.connect() as connection:
        plan = str(connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters).all())
    assert index in plan
    assert "SCAN" not in plan


@pytest.mark.usefixtures("both_engines")
def test_a_bad_query_is_named(api):
    for address, field in [
        (f"{OPERATIONS}?status=unknown", "status"),
        (f"{OPERATIONS}?state=lost", "state"),
        (f"{OPERATIONS}?state=unknown&state=pending", "state"),
        (f"{OPERATIONS}?cursor=nothing", "cursor"),
        (f"{OPERATIONS}?external_id=%00", "external_id"),
        (f"{EVENTS}?limit=0", "limit"),
        (f"{EVENTS}?limit={'9' * 5000}", "limit"),
        (f"{EVENTS}?after=%00", "after"),
    ]:
        assert fields_at_fault(api.get(address)) == [field]
    problem(api.get(f"{OPERATIONS}/op_%00"), 404, "not_found")
    problem(api.get(f"{EVENTS}?after=evt_unheard_of"), 409, "unknown_event")


def test_an_event_shows_its_operation_as_it_was(world, api):
    world.paid()
    events = schemas.EventPage.model_validate(api.get(EVENTS).json).data
    assert [(each.type, each.operation.state, each.operation.reserve) for each in events] == [
        ("operation.sending", "sending", "held"),
        ("operation.succeeded", "succeeded", "captured"),
        ("reserve.captured", "succeeded", "captured"),
    ]


@pytest.mark.usefixtures("both_engines")
def test_paging_the_feed_skips_nothing_while_several_processes_write(world, api):
    writers, each_writes, start = 4, 25, threading.Barrier(5)

    def write(writer):
        # A store of its own, as another process has: only the database can order the writers.
        runtime = open_runtime(world.runtime.settings, clock=world.clock)
        start.wait(30)
        for number in range(each_writes):
            body = world.body(f"wdr_sample_{writer}_{number:08}")
            payment = world.gateway.read_payment(Kind.WITHDRAWAL, body)
            submission = intake.Submission(world.gateway, Kind.WITHDRAWAL, payment, body)
            intake.submit(runtime, submission, PLATFORM)
        runtime.store.close()

    seen = [""]
    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(write, writer) for writer in range(writers)]
        start.wait(30)
        while True:
            finished = all(future.done() for future in running)
            page = api.get(EVENTS, query_string={"after": seen[-1], "limit": 7}).json["data"]
            seen += [each["id"] for each in page]
            if finished and not page:
                break
    assert [future.result() for future in running] == [None] * writers
    assert len(seen[1:]) == writers * each_writes
    assert seen[1:] == world.rows(select(Event.id).order_by(Event.sequence))

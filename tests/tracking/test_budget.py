"""The budget of calls, on a clock that moves as a busy lane's would."""

import pytest
from sqlalchemy import event, func, select

from console.gateway.settings import GatewaySettings
from console.operations import actions
from console.reports.metrics import measure
from console.sandbox import faults
from console.store.tables.operations import OperationRow
from console.tracking import budget
from console.tracking.due import due_now
from console.tracking.turns import Turn, take_turn
from tests.support.pages import text_of
from tests.support.steps import call
from tests.support.web import signed_in


def run(world, seconds, *chores, tick_s=0.1):
    for _ in range(round(seconds / tick_s)):
        for chore in chores:
            world.chore(chore)
        while world.step():
            pass
        world.clock.advance(tick_s)


def count(world, state):
    return world.rows(select(func.count()).where(OperationRow.state == state))[0]


def metric(world, name, **labels):
    with world.store.read() as reading:
        samples = [each for family in measure(reading, world.runtime) for each in family.samples]
    (value,) = (s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
    return value


def incidents(world):
    return text_of(signed_in(world, world.person("viewer")).get("/incidents"))


@pytest.mark.usefixtures("both_profiles")
def test_a_limit_is_learnt_and_used_and_strands_nothing(world):
    world.sandbox.settings.calls_per_s = 10
    made = [world.submit() for _ in range(100)]
    run(world, 100 / 8)
    assert count(world, "succeeded") == 100
    assert {world.payments(operation) for operation in made} == {1}
    assert len(world.sandbox.requests("create")) < 135  # 22 went before anything was known


@pytest.mark.usefixtures("both_engines")
def test_a_slowed_lane_says_so_and_speeds_up_by_itself(world):
    world.sandbox.settings.calls_per_s = 10
    for _ in range(20):
        world.submit()
    world.step()
    world.restart()
    assert metric(world, "payops_budget_calls_per_second") == 9
    assert metric(world, "payops_budget_slowed") == 1
    assert "at most 540 calls a minute" in incidents(world)

    world.sandbox.settings.calls_per_s = None
    world.pass_time(120)
    assert metric(world, "payops_budget_slowed") == 0
    assert "Slowed down" not in incidents(world)
    for _ in range(32):
        world.submit()
    assert world.step() == 32


@pytest.mark.parametrize(("customers", "retry_after"), [(1, "1"), (2, "1"), (6, "3000")])
def test_customers_at_their_own_limits_slow_nobody_else(world, customers, retry_after):
    world.sandbox.fail(faults.rate_limited(retry_after), times=12)
    for number in range(12):
        world.submit(customer=f"u-eager-{number % customers}")
    world.step()
    for _ in range(32):
        world.submit()
    assert world.step() == 32


def test_answers_that_come_after_the_429s_still_count_towards_the_pace(world):
    world.sandbox.settings.calls_per_s = 10
    for _ in range(20):
        world.submit()
    results = [call(world, job) for job in take_turn(world.store, world.gateway, Turn(slots=32))]
    take_turn(world.store, world.gateway, Turn(results[10:]))
    take_turn(world.store, world.gateway, Turn(results[:10]))
    assert metric(world, "payops_budget_calls_per_second") == 9


def test_the_cap_covers_sends_look_ups_and_the_sweep(world):
    world.restart({"max_calls_per_s": 10})
    world.sandbox.settings.calls_per_s = 10
    for _ in range(50):
        world.submit()
        world.hand_over()
    run(world, 5, "sweep main withdrawal", tick_s=0.05)
    assert 42 <= len(world.sandbox.requests()) <= 50
    assert world.sandbox.requests("list")
    assert 3 <= len(world.sandbox.requests("lookup")) <= 6  # polls yield, and are not starved
    assert metric(world, "payops_attempts_total", purpose="send", verdict="rate_limited") == 0


@pytest.mark.parametrize("cap", [0, -1, "nan", "inf", "many"])
def test_a_cap_that_is_no_rate_is_refused(world, cap):
    with pytest.raises(ValueError, match="max_calls_per_s"):
        GatewaySettings(**dict(world.gateway.settings) | {"max_calls_per_s": cap})


def test_a_claim_of_two_calls_pays_for_both(world):
    world.paid()
    for _ in range(2):
        world.act_and_approve("cancel", world.hand_over())
    world.restart({"max_calls_per_s": 1})
    world.clock.advance(2 * world.rules.quiet_period_s)
    (job,) = take_turn(world.store, world.gateway, Turn(slots=32))
    assert [planned.purpose for planned in job.calls] == ["lookup", "control"]
    world.clock.advance(1.5)
    assert world.step() == 0
    world.clock.advance(1)
    assert world.step() == 1


def test_an_import_is_looked_up_at_a_walk_while_sends_go_at_once(world, monkeypatch):
    monkeypatch.setattr(budget, "POLL_BURST", 10)
    for _ in range(60):
        world.hand_over()
    run(world, 1.1)
    assert len(world.sandbox.requests("lookup")) == 10 + budget.POLLS_PER_S
    for _ in range(40):
        world.submit()
    run(world, 0.1)
    assert count(world, "succeeded") == 40


@pytest.mark.usefixtures("both_engines")
def test_a_person_goes_first_then_a_payment_in_doubt_then_sends(world):
    world.restart({"backoff_first_s": 60})
    *_, asked = (world.hand_over() for _ in range(10))
    doubtful = world.submit()
    world.sandbox.fail("lost_reply")
    world.step()  # its send, and the first few polls
    world.restart({"max_calls_per_s": 1})
    world.step()
    new = world.submit()
    world.clock.advance(6.5)
    actions.check_now(world.runtime, world.person("viewer"), asked.id)
    earlier = len(world.sandbox.requests())
    run(world, 3, tick_s=0.25)
    calls = world.sandbox.requests()[earlier:]
    for request, operation in zip(calls, (asked, doubtful, new), strict=True):
        assert operation.external_id in f"{request.target} {request.key}"
    assert world.get(doubtful).state == "succeeded"


def test_finding_payments_in_doubt_walks_no_backlog(world):
    world.restart({"max_calls_per_s": 1})
    for _ in range(3):
        world.hand_over()
    seen = []
    event.listen(world.store.engine, "before_cursor_execute", lambda *call: seen.append(call[2:4]))
    with world.store.read() as reading:
        due_now(reading, world.gateway, 1)
        query, values = seen[-1]
        plan = str(
            reading.connection().exec_driver_sql(f"EXPLAIN QUERY PLAN {query}", values).all()
        )
    assert "INDEX incidents (urgency=? AND cause>?)" in plan
    assert "checks_due" not in plan

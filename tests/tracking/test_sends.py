"""Each reply to a create, judged by the sandbox's ledger."""

from datetime import timedelta

import pytest

from console.sandbox import faults
from tests.support.steps import refusal_of, wait_out_quiet_period

pytestmark = pytest.mark.usefixtures("both_engines")


@pytest.mark.usefixtures("both_profiles")
def test_a_clean_send_pays_once_and_captures_the_reserve(world):
    operation = world.paid()
    assert (operation.state, operation.reserve) == ("succeeded", "captured")
    assert world.events(operation) == [
        "operation.sending",
        "operation.succeeded",
        "reserve.captured",
    ]
    assert world.payments(operation) == 1
    assert operation.check_due_at is None


@pytest.mark.usefixtures("both_profiles")
@pytest.mark.parametrize(
    "fault",
    [
        faults.lost_request(),
        faults.lost_reply(),
        faults.server_error(committed=True),
        faults.proxy_html(200, committed=True),
        faults.proxy_html(403, committed=True),
        faults.proxy_html(502),
        faults.truncated(),
        faults.redirect(),
        faults.dead_run(committed=True),
    ],
    ids=range(9),
)
def test_an_inconclusive_reply_is_doubt_and_ends_in_one_payment(world, fault):
    operation = world.submit()
    world.sandbox.fail(fault)
    world.work()
    assert world.get(operation).state == "sending"
    assert world.attempts(operation)[0].doubtful
    world.pass_time(120 if world.profile == "dracma" else world.rules.lookup_lag_s + 1)
    assert world.payments(operation) == 1
    assert world.money_events(operation) == ["reserve.captured"]
    assert {(sent.key, sent.body) for sent in world.sends(operation)} == {
        (operation.external_id, operation.body)
    }


def test_a_call_that_hangs_is_cut_off_and_sent_again(make_world):
    world = make_world(gateway={"timeout_s": 0.3})
    operation = world.submit()
    world.sandbox.fail(faults.lost_reply(hang=True))
    world.work()
    assert world.get(operation).cause == "timeout"
    world.restart({"timeout_s": 30})
    world.pass_time(2)
    assert [attempt.replayed for attempt in world.attempts(operation, "send")] == [False, True]
    assert world.payments(operation) == 1


def test_a_refused_connection_and_a_rate_limit_leave_no_doubt(world):
    operation = world.submit()
    world.server.stop()
    world.work()
    world.server.start()
    world.sandbox.fail(faults.rate_limited("30"))
    world.sandbox.fail(faults.error("velocity_exceeded"))
    world.pass_time(40)
    causes = [attempt.cause for attempt in world.attempts(operation)]
    assert causes == ["never_connected", "rate_limited", "velocity_exceeded"]
    assert world.get(operation).state == "refused"
    assert world.money_events(operation) == ["reserve.released"]


@pytest.mark.parametrize(
    ("retry_after", "least_s", "most_s"),
    [
        ("30", 30, 31),
        ("0", 1, 2),
        ("0.493", 1, 2),
        ("NaN", 1, 2),
        ("-5", 1, 2),
        ("9" * 30, 1, 2 * 86_400),
        ("Mon, 02 Mar 2026 12:02:00 GMT", 120, 121),
    ],
)
def test_retry_after_gives_a_sane_wait(world, retry_after, least_s, most_s):
    operation = world.submit()
    world.sandbox.fail(faults.rate_limited(retry_after))
    world.work()
    wait = world.get(operation).send_due_at - world.clock.now
    assert timedelta(seconds=least_s) <= wait <= timedelta(seconds=most_s)


@pytest.mark.usefixtures("both_profiles")
def test_when_attempts_run_out_it_is_looked_up_and_then_unknown(world):
    operation = world.unknown()
    assert (operation.state, operation.reserve) == ("unknown", "held")
    world.pass_time(7200)
    assert len(world.sends(operation)) == world.rules.max_attempts
    assert world.get(operation).state == "unknown"
    assert world.money_events(operation) == []


def test_the_last_attempt_is_found_without_ever_being_unknown(make_world):
    world = make_world(gateway={"max_attempts": 1})
    operation = world.submit()
    world.sandbox.fail("lost_reply")
    world.work()
    assert "operation.unknown" not in world.events(operation)
    assert world.get(operation).state == "succeeded"


@pytest.mark.usefixtures("both_profiles")
def test_a_timeout_and_then_key_reused_is_held_not_refused(world):
    world.paid()
    operation = world.submit()
    world.sandbox.fail("lost_request")
    world.sandbox.fail("key_reused")
    wait_out_quiet_period(world)
    world.pass_time(3600)
    assert (world.get(operation).state, world.money_events(operation)) == ("unknown", [])
    assert len(world.sends(operation)) == 2
    assert world.attempts(operation, "lookup")
    assert refusal_of(world.act, "retry", operation).code == "key_reused"


def test_paid_with_the_reply_lost_and_then_a_401_is_held_until_found(world):
    operation = world.submit()
    world.sandbox.fail("lost_reply")
    world.work()
    secret = world.sandbox.rotate_secret()
    world.pass_time(60)
    assert (world.get(operation).state, world.money_events(operation)) == ("unknown", [])
    world.restart({"secret": secret})
    world.pass_time(120)
    assert world.money_events(operation) == ["reserve.captured"]
    assert world.payments(operation) == 1


def test_a_401_without_doubt_waits_for_a_person(world):
    operation = world.submit()
    world.sandbox.fail("unauthorized")
    world.pass_time(3600)
    stuck = world.get(operation)
    assert (stuck.state, stuck.cause, stuck.doubt_key_id) == ("unknown", "invalid_signature", None)
    assert len(world.sends(operation)) == 1


def test_a_refusal_after_doubt_does_not_release_what_the_first_send_paid(world):
    world.paid()
    world.sandbox.settings.lookup_lag_s = 600
    operation = world.submit()
    world.sandbox.fail("lost_reply")
    world.sandbox.fail(faults.error("insufficient_operation_balance"))
    world.pass_time(300)
    assert world.get(operation).state == "unknown"
    wait_out_quiet_period(world)
    assert world.money_events(operation) == ["reserve.captured"]


def test_a_refusal_after_doubt_becomes_refused_on_proof_of_absence(world):
    world.paid()
    operation = world.submit()
    world.sandbox.fail("lost_request")
    world.sandbox.fail(faults.error("velocity_exceeded"))
    world.pass_time(world.rules.quiet_period_s - 1)
    assert world.get(operation).state == "unknown"
    assert refusal_of(world.act, "retry", operation).code == "key_refused"
    world.pass_time(2)
    closed = world.get(operation)
    assert (closed.state, closed.cause, closed.closed_by) == (
        "refused",
        "velocity_exceeded",
        "absence",
    )
    assert (world.money_events(operation), world.payments(operation)) == (["reserve.released"], 0)


@pytest.mark.parametrize(("theirs", "state"), [(12550, "succeeded"), (999, "conflict")])
def test_a_duplicate_external_id_is_compared_with_ours(world, theirs, state):
    operation = world.submit(12550)
    world.sandbox.plant("withdrawal", operation.external_id, amount_minor=theirs)
    world.work()
    assert world.attempts(operation)[0].verdict == "duplicate"
    assert world.get(operation).state == state
    assert world.payments(operation) == 1


def test_a_bare_202_is_pending_and_a_cancel_waits_for_its_id(make_world):
    world = make_world("token")
    world.paid()
    world.sandbox.settings.bare_202, world.sandbox.settings.lookup_lag_s = True, 5000
    operation = world.under_review()
    assert (operation.state, operation.gateway_id) == ("pending", None)
    assert refusal_of(world.act, "record_outcome", operation, outcome="failed", evidence="x").until
    world.act_and_approve("cancel", operation)
    wait_out_quiet_period(world)
    assert world.get(operation).state == "pending"
    world.pass_time(7200)
    assert (world.get(operation).state, world.get(operation).closed_by) == ("cancelled", "gateway")


@pytest.mark.usefixtures("both_profiles")
def test_no_send_leaves_once_the_key_is_about_to_expire(world):
    operation = world.submit()
    world.sandbox.settings.lookup_filter = "empty"
    world.sandbox.fail("lost_reply")
    world.work()
    rules = world.rules
    world.clock.advance(rules.key_retention_s - rules.quiet_period_s - rules.token_life_s)
    world.work()
    assert (world.get(operation).state, world.get(operation).cause) == ("unknown", "key_expired")
    assert refusal_of(world.act, "retry", operation).code == "key_expired"
    assert (len(world.sends(operation)), world.payments(operation)) == (1, 1)


@pytest.mark.usefixtures("both_profiles")
def test_a_deposit_and_a_withdrawal_may_share_an_id_and_a_short_id_gets_a_key(world):
    made = [
        world.submit(kind=kind, external_id=external_id)
        for external_id in ("order-000000000001", "7")
        for kind in ("withdrawal", "deposit")
    ]
    world.work()
    assert len({key for row in made for key in (row.idempotency_key, row.cancel_key)}) == 8
    assert [world.get(row).state for row in made] == ["succeeded", "pending"] * 2


def test_observe_mode_makes_no_post(world):
    waiting, held = world.submit(), world.hand_over()
    world.restart({"mode": "observe"})
    world.pass_time(600)
    assert {request.method for request in world.sandbox.requests()} == {"GET"}
    assert world.get(waiting).state == "sending"
    assert refusal_of(world.act, "retry", held).code == "observe_mode"

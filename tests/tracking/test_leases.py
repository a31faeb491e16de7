"""Workers that die or freeze."""

import pytest

from console.sandbox import faults
from console.tracking.turns import Turn, take_turn
from tests.support.steps import call, claim_one, commit, wait_out_quiet_period

pytestmark = pytest.mark.usefixtures("both_engines")


def outlive_lease(world):
    world.clock.advance(world.rules.lease_s + 1)


def hide(world, operation):
    """Its look-ups come back empty, while a control's do not."""
    nothing = faults.raw(200, '{"data": [], "next_cursor": null}')
    world.sandbox.fail(nothing, on="lookup", external_id=operation.external_id, times=None)


def test_an_attempt_is_committed_before_it_leaves_and_nobody_else_may_claim(world):
    operation = world.submit()
    claim_one(world)
    assert [attempt.verdict for attempt in world.attempts(operation)] == [None]
    assert world.sends(operation) == []
    assert world.check(operation).claim == 1


@pytest.mark.usefixtures("both_profiles")
def test_paid_and_then_our_commit_is_lost(world):
    operation = world.submit()
    call(world, claim_one(world))
    world.restart()
    world.pass_time(world.rules.lease_s + 3)
    sends = {"dracma": 2, "token": 1}[world.profile]  # `token` is looked up before a resend
    assert [sent.key for sent in world.sends(operation)] == [operation.idempotency_key] * sends
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])
    first = world.attempts(operation)[0]
    assert (first.cause, first.doubtful) == ("worker_died", True)


def test_a_stalled_workers_result_is_evidence_and_moves_nothing(world):
    operation = world.submit()
    stalled = call(world, claim_one(world))
    outlive_lease(world)
    take_turn(world.store, world.gateway, Turn())
    world.clock.advance(2)
    successor = claim_one(world)
    commit(world, stalled)
    seen = world.get(operation)
    assert (seen.state, seen.lease_until) == ("sending", successor.lease_until)
    assert seen.acknowledged_at is not None
    assert world.attempts(operation)[0].late
    commit(world, call(world, successor))
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


def test_a_stalled_refusal_releases_nothing(world):
    operation = world.submit()
    world.sandbox.set_balance(0)
    stalled = call(world, claim_one(world))
    outlive_lease(world)
    commit(world, stalled)
    assert (world.get(operation).state, world.money_events(operation)) == ("sending", [])


@pytest.mark.usefixtures("both_profiles")
def test_a_worker_that_wakes_after_its_lease_does_not_send(world):
    operation = world.submit()
    frozen = claim_one(world)
    outlive_lease(world)
    assert call(world, frozen).replies[0].cause == "lease_passed"
    assert world.sends(operation) == []


def test_a_signature_carries_the_claims_time(world):
    operation = world.submit()
    claim = claim_one(world)
    world.clock.advance(20)
    call(world, claim)
    stamp = world.sends(operation)[0].headers["dracma-timestamp"]
    assert int(stamp) == claim.claimed_at.timestamp()


@pytest.mark.usefixtures("both_profiles")
def test_a_dead_workers_quiet_period_starts_when_it_can_no_longer_send(world):
    world.paid()
    operation = world.submit()
    claim_one(world)
    world.act_and_approve("cancel", operation)
    rules = world.rules
    world.pass_time(rules.lease_s + rules.token_life_s + rules.quiet_period_s - 1)
    assert world.check(operation).state == "unknown"
    world.pass_time(2)
    assert world.get(operation).state == "cancelled"


def test_an_acknowledgement_however_late_rules_out_absence(world):
    world.paid()
    world.sandbox.set_outcome("under_review")
    operation = world.submit()
    hide(world, operation)
    stalled = call(world, claim_one(world))
    world.act_and_approve("cancel", operation)
    world.pass_time(120)
    commit(world, stalled)
    wait_out_quiet_period(world)
    assert world.get(operation).closed_by != "absence"
    assert world.sandbox.requests("cancel")


def test_an_acknowledgement_after_we_closed_by_absence_is_a_conflict(world):
    world.paid()
    operation = world.submit()
    hide(world, operation)
    stalled = call(world, claim_one(world))
    world.act_and_approve("cancel", operation)
    world.pass_time(2 * world.rules.quiet_period_s)
    assert world.get(operation).state == "cancelled"
    commit(world, stalled)
    assert (world.get(operation).state, world.get(operation).cause) == (
        "conflict",
        "found_after_close",
    )


@pytest.mark.parametrize(("granted_s", "configured_s"), [(60, None), (7200, None), (60, 5000)])
def test_the_wait_for_a_dead_workers_token_is_the_life_that_was_granted(
    make_world, granted_s, configured_s
):
    world = make_world("token", gateway={"token_life_s": configured_s})
    world.sandbox.settings.token_life_s = granted_s
    world.paid()
    operation = world.submit()
    claim = claim_one(world)
    world.restart()
    outlive_lease(world)
    take_turn(world.store, world.gateway, Turn())
    waits_s = (world.get(operation).quiet_from - claim.lease_until).total_seconds()
    assert waits_s == (configured_s or granted_s)

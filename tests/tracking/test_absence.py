"""A reserve in doubt is given back only when every part of the proof holds."""

import pytest

from console.domain.states import Kind
from console.lifecycle.inputs import EarlierAttempt, Sent
from console.sandbox import faults
from tests.support.steps import call, claim_one, commit, wait_out_quiet_period

pytestmark = pytest.mark.usefixtures("both_engines")


def cancel_in_doubt(world, **more):
    operation = world.hand_over(**more)
    world.act_and_approve("cancel", operation)
    return operation


def assert_still_held(world, operation, proof):
    wait_out_quiet_period(world)
    world.pass_time(600)
    held = world.get(operation)
    assert (held.state, held.proof, world.money_events(operation)) == ("unknown", proof, [])


@pytest.mark.usefixtures("both_profiles")
def test_it_is_cancelled_when_the_quiet_period_ends_and_no_sooner(world):
    control = world.paid()
    operation = cancel_in_doubt(world)
    world.pass_time(world.rules.quiet_period_s - 1)
    assert world.check(operation).state == "unknown"
    world.pass_time(2)
    assert (world.get(operation).state, world.get(operation).closed_by) == ("cancelled", "absence")
    assert world.money_events(operation) == ["reserve.released"]
    assert [attempt.about_id for attempt in world.attempts(operation, "control")] == [control.id]


def test_a_request_that_arrives_late_is_found_within_the_quiet_period(make_world):
    world = make_world(gateway={"max_attempts": 1})
    world.paid()
    operation = world.submit()
    world.sandbox.fail(faults.late_delivery(after_s=280))
    world.work()
    world.act_and_approve("cancel", operation)
    wait_out_quiet_period(world)
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


def test_a_look_up_begun_too_early_proves_nothing_however_late_it_ends(world):
    world.paid()
    operation = cancel_in_doubt(world)
    world.clock.advance(world.rules.quiet_period_s - 1)
    result = call(world, claim_one(world))
    world.clock.advance(2)
    commit(world, result)
    assert (world.get(operation).state, world.get(operation).proof) == ("unknown", "too_early")
    world.work()
    assert world.get(operation).state == "cancelled"


def test_no_control_no_proof(world):
    world.paid(kind="deposit")
    operation = cancel_in_doubt(world)
    assert_still_held(world, operation, "no_control")
    world.paid()
    world.pass_time(2 * world.rules.poll_max_s)
    assert world.get(operation).state == "cancelled"


@pytest.mark.usefixtures("both_profiles")
def test_a_filter_that_finds_nothing_is_caught_by_the_control(world):
    world.paid()
    world.sandbox.settings.lookup_filter = "empty"
    operation = cancel_in_doubt(world, paid=True)
    assert_still_held(world, operation, "control_missing")


def test_a_list_of_other_objects_proves_nothing(world):
    world.paid()
    world.sandbox.settings.lookup_filter = "ignored"
    assert_still_held(world, cancel_in_doubt(world), "lookup_unclear")


@pytest.mark.parametrize(
    "fault",
    [
        faults.error("not_found"),
        faults.server_error(),
        faults.raw(200, '{"data": [], "next_cursor": "more"}'),
        faults.raw(200, '{"data": [{"unreadable": true}], "next_cursor": null}'),
        faults.raw(200, "{}"),
    ],
    ids=["404", "500", "incomplete", "unreadable item", "no list"],
)
def test_only_a_whole_empty_list_is_an_answer(world, fault):
    world.paid()
    operation = cancel_in_doubt(world)
    world.sandbox.fail(fault, on="lookup", external_id=operation.external_id, times=None)
    assert_still_held(world, operation, "lookup_unclear")


def switch_key(world, account):
    key_id, secret = world.sandbox.add_key(account=account)
    world.restart({"key_id": key_id, "secret": secret})


@pytest.mark.usefixtures("both_profiles")
def test_another_account_neither_proves_absence_nor_pays_again(world):
    control = world.paid()
    resent, cancelled = world.submit(), world.submit()
    world.sandbox.fail("lost_reply", times=2)
    world.work()
    switch_key(world, "another")
    world.sandbox.plant("withdrawal", control.external_id, account="another")
    world.paid()
    world.act_and_approve("cancel", cancelled)
    assert_still_held(world, cancelled, "control_missing")
    assert (world.get(resent).state, world.get(resent).cause) == ("unknown", "account_unproved")
    world.act("retry", resent)
    world.work()
    assert (len(world.sends(resent)), world.payments(resent)) == (1, 1)


def test_a_new_key_on_the_same_account_carries_on(world):
    world.paid()
    operation = world.submit()
    world.sandbox.fail("lost_request")
    world.work()
    switch_key(world, "main")
    world.pass_time(2)
    purposes = [attempt.purpose for attempt in world.attempts(operation)]
    assert purposes == ["send", "lookup", "control", "send"]
    assert world.payments(operation) == 1


def test_a_hand_over_under_another_key_id_needs_a_control_handed_over_with_it(world):
    world.paid()
    operation = cancel_in_doubt(world, key_id="key_of_the_old_connector")
    assert_still_held(world, operation, "no_control")
    world.hand_over(paid=True, key_id="key_of_the_old_connector")
    world.pass_time(2 * world.rules.poll_max_s)
    assert world.get(operation).state == "cancelled"


def test_another_payment_with_the_same_id_on_another_account_is_no_control(world):
    paid, clashing = world.hand_over(paid=True), world.hand_over()
    switch_key(world, "another")
    world.sandbox.plant("withdrawal", clashing.external_id, amount_minor=999, account="another")
    world.work()
    assert world.get(clashing).state == "conflict"
    world.act("retry", paid)
    world.work()
    assert (world.get(paid).cause, world.payments(paid)) == ("account_unproved", 1)


@pytest.mark.parametrize("status", [202, 504])
def test_an_attempt_that_the_platform_tells_of_after_the_proof_is_a_conflict(make_world, status):
    world = make_world("token")
    world.paid()
    operation = cancel_in_doubt(world)
    wait_out_quiet_period(world)
    assert world.get(operation).state == "cancelled"
    reply = world.gateway.read_recorded_reply(Kind.WITHDRAWAL, status, {}, b"")
    attempts = [EarlierAttempt(world.clock(), reply)]
    sent = Sent(operation.external_id, world.rules.key_id, operation.first_sent_at, attempts)
    assert world.submit(external_id=operation.external_id, sent=sent).state == "conflict"

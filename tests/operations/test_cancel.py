import pytest

from console.operations import decisions
from console.sandbox import faults
from tests.support.steps import call, claim_one, commit, refusal_of, wait_out_quiet_period

pytestmark = pytest.mark.usefixtures("both_engines")


def test_one_never_sent_is_cancelled_at_once(world):
    operation = world.act_and_approve("cancel", world.submit())
    world.pass_time(60)
    assert (operation.state, operation.closed_by) == ("cancelled", "never_sent")
    assert (world.sends(operation), world.money_events(operation)) == ([], ["reserve.released"])


@pytest.mark.parametrize("ending", ["reject", "withdraw"])
def test_sends_stop_when_it_is_asked_for_and_resume_only_if_it_is_turned_down(world, ending):
    operation = world.submit()
    request_id = world.act("cancel", operation).approval_id
    world.pass_time(200 * 3600)
    decisions.expire_requests(world.runtime)
    world.work()
    assert world.sends(operation) == []
    support, finance, _ = world.team()
    if ending == "reject":
        decisions.reject(world.runtime, finance, request_id, reason="The customer wants it.")
    else:
        decisions.withdraw(world.runtime, support, request_id)
    world.work()
    assert world.payments(operation) == 1


@pytest.mark.usefixtures("both_profiles")
def test_one_under_review_is_cancelled_at_the_gateway_only_once_approved(world):
    operation = world.under_review()
    request_id = world.act("cancel", operation).approval_id
    world.pass_time(60)
    assert world.sandbox.requests("cancel") == []
    world.approve(request_id)
    assert world.get(operation).state == "under_review"
    world.sandbox.fail("lost_reply", on="cancel")
    world.pass_time(3)
    keys = [request.key for request in world.sandbox.requests("cancel")]
    assert keys == [f"cnl_{operation.external_id}"] * 2
    assert (world.get(operation).state, world.payments(operation)) == ("cancelled", 0)
    assert world.money_events(operation) == ["reserve.released"]


def test_a_deposit_needs_no_approval(world):
    deposit = world.paid(2_000_000, kind="deposit")
    assert world.act("cancel", deposit).approval_id is None
    world.work()
    assert (world.get(deposit).state, world.money_events(deposit)) == ("cancelled", [])


@pytest.mark.usefixtures("both_profiles")
def test_paid_with_the_reply_lost_is_found_and_not_released(world):
    world.paid()
    operation = world.submit()
    world.sandbox.fail("lost_reply")
    world.work()
    world.act_and_approve("cancel", operation)
    wait_out_quiet_period(world)
    assert (world.get(operation).state, world.get(operation).cancel) == ("succeeded", "too_late")
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


def test_a_clean_201_and_a_lagging_look_up_is_never_cancelled_by_absence(world):
    world.paid()
    operation = world.under_review()
    nothing = faults.raw(200, '{"data": [], "next_cursor": null}')
    world.sandbox.fail(nothing, on="lookup", external_id=operation.external_id, times=None)
    world.sandbox.fail("server_error", on="cancel", times=world.rules.max_attempts)
    world.act_and_approve("cancel", operation)
    world.pass_time(3 * world.rules.quiet_period_s)
    assert world.get(operation).state == "under_review"
    world.sandbox.heal()
    world.pass_time(2 * world.rules.poll_max_s)
    assert (world.get(operation).state, world.get(operation).closed_by) == ("cancelled", "gateway")


def test_it_waits_for_the_send_in_flight(world):
    operation = world.submit()
    claim = claim_one(world)
    assert world.act_and_approve("cancel", operation).state == "sending"
    commit(world, call(world, claim))
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


@pytest.mark.usefixtures("both_profiles")
def test_too_late_says_so_and_follows_the_real_status(world):
    world.sandbox.set_outcome("processing")
    operation = world.paid()
    world.act_and_approve("cancel", operation)
    world.work()
    # `token` has no code for it, so there only the payment itself says that it is too late.
    cancel = {"dracma": "too_late", "token": "approved"}[world.profile]
    assert (world.get(operation).state, world.get(operation).cancel) == ("pending", cancel)
    world.sandbox.set_status("withdrawal", operation.external_id, "completed")
    world.pass_time(60)
    assert world.get(operation).cancel == "too_late"
    assert world.money_events(operation) == ["reserve.captured"]


def test_a_second_cancel_is_not_answered_by_the_replay_of_the_firsts_refusal(world):
    operation = world.under_review()
    world.sandbox.fail(faults.error("invalid_state_transition"), on="cancel")
    for _ in range(2):
        world.act_and_approve("cancel", operation)
        world.work()
    assert world.get(operation).state == "cancelled"


def test_the_request_is_void_once_the_operation_closes(world):
    operation = world.under_review()
    request_id = world.act("cancel", operation).approval_id
    assert refusal_of(world.act, "cancel", operation).code == "cancel_open"
    world.sandbox.set_status("withdrawal", operation.external_id, "completed")
    assert world.check(operation).open_approval_id is None
    assert refusal_of(world.approve, request_id).code == "request_closed"


def test_a_conflict_cannot_be_cancelled(world):
    world.sandbox.set_outcome("pending", amount_minor=1)
    assert refusal_of(world.act, "cancel", world.paid()).code == "conflict"


def test_a_404_to_a_cancel_does_not_drop_it(world):
    operation = world.under_review()
    world.sandbox.fail(faults.error("not_found"), on="cancel")
    world.act_and_approve("cancel", operation)
    world.pass_time(60)
    assert (world.get(operation).state, world.payments(operation)) == ("cancelled", 0)

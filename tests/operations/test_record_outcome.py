import pytest

from console.domain.text import InvalidInput
from console.store.tables.approvals import ApprovalRequest
from tests.support.steps import call, claim_one, commit, refusal_of, wait_out_quiet_period

pytestmark = pytest.mark.usefixtures("both_engines")


def ask(world, operation, outcome, evidence="Statement line 17"):
    return world.act("record_outcome", operation, outcome=outcome, evidence=evidence).approval_id


def recorded(world, operation, outcome):
    world.approve(ask(world, operation, outcome))
    world.work()
    return world.get(operation)


def status_of(world, request_id):
    with world.store.read() as reading:
        return reading.get_one(ApprovalRequest, request_id).status


def test_it_waits_for_the_quiet_period_and_needs_evidence_and_an_approval(make_world):
    world = make_world(approvals={"cancel_withdrawal": 0, "reissue": 0})
    assert refusal_of(ask, world, world.submit(), "failed").code == "sending"
    operation = world.hand_over()
    refusal = refusal_of(ask, world, operation, "failed")
    assert (refusal.until - world.clock.now).total_seconds() == world.rules.quiet_period_s
    wait_out_quiet_period(world)
    with pytest.raises(InvalidInput, match="evidence"):
        ask(world, operation, "failed", evidence=" ")
    with pytest.raises(InvalidInput, match="outcome"):
        ask(world, operation, "pending")
    request_id = ask(world, operation, "failed")
    assert world.check(operation).state == "unknown"
    world.approve(request_id)
    world.work()
    assert (world.get(operation).state, world.get(operation).closed_by) == ("failed", "record")
    assert world.money_events(operation) == ["reserve.released"]


def test_it_is_the_way_out_of_a_cancel_that_cannot_be_proved(world):
    operation = world.hand_over()
    world.act_and_approve("cancel", operation)
    wait_out_quiet_period(world)
    world.sandbox.fail("server_error", on="any", times=None)
    assert recorded(world, operation, "cancelled").reserve == "held"
    world.pass_time(30)
    assert world.get(operation).reserve == "released"


def test_one_failed_look_up_does_not_let_a_mistaken_outcome_through(world):
    operation = world.hand_over()
    wait_out_quiet_period(world)
    world.sandbox.plant("withdrawal", operation.external_id)
    world.sandbox.fail("server_error", on="lookup")
    recorded(world, operation, "failed")
    world.pass_time(30)
    assert world.money_events(operation) == ["reserve.captured"]


@pytest.mark.parametrize(("status", "state"), [("completed", "succeeded"), ("pending", "pending")])
def test_what_the_fresh_look_up_finds_voids_it(world, status, state):
    operation = world.hand_over()
    wait_out_quiet_period(world)
    request_id = ask(world, operation, "failed")
    world.sandbox.plant("withdrawal", operation.external_id, status)
    world.approve(request_id)
    world.work()
    assert (world.get(operation).state, status_of(world, request_id)) == (state, "void")
    assert "reserve.released" not in world.events(operation)


def test_a_look_up_begun_before_the_approval_is_not_fresh(world):
    operation = world.hand_over()
    wait_out_quiet_period(world)
    request_id = ask(world, operation, "failed")
    world.clock.advance(2 * world.rules.poll_max_s)
    earlier = call(world, claim_one(world))
    world.sandbox.plant("withdrawal", operation.external_id)
    world.approve(request_id)
    commit(world, earlier)
    world.work()
    assert world.money_events(operation) == ["reserve.captured"]


def test_it_cannot_go_against_the_gateways_final_status(world):
    world.sandbox.set_outcome("completed", amount_minor=1)
    assert refusal_of(ask, world, world.paid(), "failed").code == "contradicts_gateway"


def test_settled_evidence_does_not_raise_the_conflict_again_but_new_evidence_does(world):
    deposit = world.paid(30000, kind="deposit")
    world.sandbox.set_status("deposit", deposit.external_id, "paid", paid_amount=3000)
    assert recorded(world, world.check(deposit), "succeeded").state == "succeeded"
    assert world.check(deposit).state == "succeeded"
    world.sandbox.set_status("deposit", deposit.external_id, "paid", paid_amount=4000)
    assert world.check(deposit).state == "conflict"


@pytest.mark.parametrize(
    ("first", "then", "outcome", "events", "reserve"),
    [
        ("failed", "completed", "succeeded", ["reserve.released", "ledger.correction"], "captured"),
        ("completed", "failed", "failed", ["reserve.captured", "ledger.correction"], "released"),
        ("failed", "cancelled", "cancelled", ["reserve.released"], "released"),
    ],
)
def test_a_reserve_that_went_the_other_way_is_corrected(
    world, first, then, outcome, events, reserve
):
    operation = world.under_review()
    for status in (first, then):
        world.sandbox.set_status("withdrawal", operation.external_id, status)
        world.check(operation)
    assert recorded(world, operation, outcome).reserve == reserve
    assert world.money_events(operation) == events


def test_a_gateway_that_goes_back_to_its_first_word_raises_the_conflict_again(world):
    operation = world.paid()
    world.sandbox.set_status("withdrawal", operation.external_id, "failed")
    assert recorded(world, world.check(operation), "failed").reserve == "released"
    world.sandbox.set_status("withdrawal", operation.external_id, "completed")
    assert world.check(operation).state == "conflict"


def test_it_does_not_settle_evidence_that_no_approver_saw(world):
    world.sandbox.set_outcome("completed", paid_amount=12000)
    operation = world.paid(12550)
    request_id = ask(world, operation, "succeeded")
    world.approve(request_id)
    world.sandbox.plant("withdrawal", operation.external_id)
    world.work()
    assert (world.get(operation).state, status_of(world, request_id)) == ("conflict", "void")


def test_one_whose_id_was_taken_by_another_payment_can_be_recorded_unpaid(world):
    operation = world.submit()
    world.sandbox.plant("withdrawal", operation.external_id, amount_minor=9, pix_key="52998224725")
    world.work()
    assert recorded(world, operation, "failed").reserve == "released"
    assert world.check(operation).state == "failed"

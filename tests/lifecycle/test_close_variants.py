"""The same faults again, each one step to the side of its plain form."""

import json

from console.lifecycle.inputs import EarlierAttempt, Sent
from console.sandbox import faults
from tests.support.steps import refusal_of, wait_out_quiet_period

UNPAID = {"outcome": "failed", "evidence": "Ticket 1"}


def look_up_shows(world, operation, **changes):
    """One look-up, of a gateway that has no version or time of change."""
    shown = world.sandbox.objects(str(operation.kind), operation.external_id)[0] | changes
    shown = {k: v for k, v in shown.items() if v is not None and k not in ("version", "updated_at")}
    page = json.dumps({"data": [shown], "next_cursor": None})
    world.sandbox.fail(faults.raw(200, page), on="lookup", external_id=operation.external_id)
    return world.check(operation)


def reais(amount_minor):
    return {"value": amount_minor, "currency": "BRL"}


def paid_unseen_and_cancelled(world):
    world.paid()
    world.clock.advance(10)
    world.sandbox.stall_index()
    operation = world.submit()
    world.sandbox.fail(faults.lost_reply())
    world.step()
    world.act_and_approve("cancel", operation)
    world.clock.advance(10)
    return operation


def test_an_old_payment_that_the_platform_submits_again_is_no_new_control(world):
    old_id = world.new_external_id()
    world.sandbox.plant("withdrawal", old_id, body=world.body(old_id))
    operation = paid_unseen_and_cancelled(world)
    world.paid()
    world.clock.advance(10)
    assert world.paid(external_id=old_id).acknowledged_at
    world.pass_time(2 * world.rules.quiet_period_s)
    assert (world.payments(operation), world.money_events(operation)) == (1, [])


def test_a_newer_payment_in_conflict_still_shows_that_the_search_has_stalled(world):
    operation = paid_unseen_and_cancelled(world)
    world.sandbox.set_outcome("completed", paid_amount=100)
    assert world.paid().state == "conflict"
    world.pass_time(2 * world.rules.quiet_period_s)
    assert (world.payments(operation), world.money_events(operation)) == (1, [])


def test_a_500_that_is_itself_lost_clears_no_resend_into_a_lagging_look_up(make_world):
    world = make_world("token")
    world.sandbox.settings.lookup_lag_s = 600
    crash = faults.server_error(committed=True)
    world.sandbox.fail(faults.Fault(crash.run, faults.lost_reply().wire, refusal=crash.refusal))
    operation = world.submit()
    world.pass_time(1200)
    assert world.attempts(operation)[0].cause == "connection_lost"
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


def test_a_failed_object_releases_nothing_while_a_later_send_may_be_hidden(make_world):
    world = make_world("token")
    external_id, first_at = world.new_external_id(), world.clock()
    world.sandbox.settings.lookup_lag_s = 600
    world.sandbox.plant("withdrawal", external_id, "failed")
    world.clock.advance(700)
    world.sandbox.plant("withdrawal", external_id)
    error = world.gateway.read_recorded_reply("withdrawal", 500, {}, b'{"error": "Internal"}')
    attempts = [EarlierAttempt(at, error) for at in (first_at, world.clock())]
    sent = Sent(external_id, world.rules.key_id, first_at, attempts)
    operation = world.submit(external_id=external_id, sent=sent)
    world.pass_time(1800)
    assert (world.get(operation).cause, world.money_events(operation)) == ("two_objects", [])


def test_a_predecessor_that_the_list_has_dropped_is_fetched(world):
    first = world.under_review()
    world.act_and_approve("record_outcome", first, **UNPAID)
    world.work()
    world.sandbox.settings.lookup_filter = "empty"
    second = world.get(world.act_and_approve("reissue", first).successor_id)
    world.act("record_reserve", second, world.person("finance1"))
    world.work()
    assert (world.get(second).cause, world.sends(second)) == ("predecessor_live", [])


def test_without_versions_a_lagging_view_does_not_take_a_payment_back(world):
    operation = world.under_review()
    look_up_shows(world, operation, status="failed")
    assert look_up_shows(world, operation, status="completed").state == "conflict"
    look_up_shows(world, operation, status="failed")
    assert (
        refusal_of(world.act, "record_outcome", operation, **UNPAID).code == "contradicts_gateway"
    )


def test_two_open_statuses_are_never_a_conflict(world):
    world.sandbox.set_outcome("processing")
    operation = world.paid()
    world.sandbox.set_status("withdrawal", operation.external_id, "under_review")
    world.chore("sweep main withdrawal")
    world.clock.advance(world.rules.quiet_period_s)
    assert look_up_shows(world, operation, status="processing").state == "pending"


def test_a_return_under_a_status_that_we_do_not_know_is_booked(world):
    operation = world.paid(12550)
    found = look_up_shows(world, operation, status="part_refunded", refunded_amount=reais(3000))
    assert (found.state, found.net_minor) == ("succeeded", -9550)


def test_a_return_of_what_was_never_shown_paid_is_a_conflict(world):
    operation = world.under_review(12550)
    found = look_up_shows(world, operation, refunded_amount=reais(3000))
    assert (found.cause, world.money_events(operation)) == ("return_unclear", [])


def test_a_view_that_leaves_the_amount_out_does_not_make_a_part_the_whole(world):
    operation = world.paid(12550)
    look_up_shows(world, operation, status="refunded", refunded_amount=reais(3000))
    assert look_up_shows(world, operation, status="refunded").net_minor == -9550


def test_a_whole_return_that_turns_out_to_be_a_part_is_a_conflict(world):
    operation = world.paid(12550)
    assert look_up_shows(world, operation, status="refunded").state == "returned"
    found = look_up_shows(world, operation, status="refunded", refunded_amount=reais(3000))
    assert found.state == "conflict"


def test_a_deposit_that_expired_partly_paid_can_be_recorded_as_such(world):
    world.sandbox.set_outcome("expired", kind="deposit", paid_amount=1500)
    deposit = world.paid(136150, kind="deposit")
    world.act_and_approve("record_outcome", deposit, outcome="succeeded", evidence="Line 1")
    world.work()
    assert (world.check(deposit).state, world.get(deposit).net_minor) == ("succeeded", 1500)


def test_a_duplicate_after_doubt_can_be_disowned_and_is_still_followed(world):
    operation = world.submit(9000)
    body = world.body(operation.external_id, 7000)
    world.sandbox.plant("withdrawal", operation.external_id, "under_review", body=body)
    world.sandbox.fail(faults.unavailable())
    wait_out_quiet_period(world)
    world.pass_time(10)
    world.act_and_approve("record_outcome", operation, **UNPAID)
    world.work()
    assert world.money_events(operation) == ["reserve.released"]
    # It is this same customer's, so people must hear that it was paid.
    world.sandbox.set_status("withdrawal", operation.external_id, "completed")
    found = world.check(operation)
    assert (found.state, found.end_to_end_id) == ("conflict", None)


def test_a_pix_key_that_the_gateway_hides_is_no_conflict(world):
    operation = world.under_review()
    hidden = {"pix": {"key_type": "cpf", "key": "***.456.789-**"}}
    assert look_up_shows(world, operation, destination=hidden).state == "under_review"


def test_without_versions_a_lagging_view_undoes_no_part_of_a_return(world):
    operation = world.paid(12550)
    for returned in (3000, 5000, 3000):
        found = look_up_shows(world, operation, refunded_amount=reais(returned))
    assert found.net_minor == -7550


def test_a_strangers_payment_on_another_account_does_not_show_that_both_are_one(make_world):
    world = make_world("token")
    world.sandbox.settings.bare_202 = True
    accepted = world.submit()
    world.step()
    operation = world.hand_over(paid=True)
    body = world.body(accepted.external_id, cpf="52998224725")
    world.sandbox.plant("withdrawal", accepted.external_id, body=body, account="other")
    key_id, secret = world.sandbox.add_key(account="other")
    world.restart({"key_id": key_id, "secret": secret})
    world.act_and_approve("cancel", operation)
    wait_out_quiet_period(world)
    assert world.get(accepted).state == "conflict"
    assert (world.payments(operation), world.money_events(operation)) == (1, [])

from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select

from console.domain.replies import Payment
from console.domain.states import Action, Kind
from console.lifecycle.inputs import EarlierAttempt, Sent
from console.operations import intake
from console.store.tables.operations import OperationRow
from tests.support.steps import refusal_of, wait_out_quiet_period
from tests.support.world import PLATFORM

pytestmark = pytest.mark.usefixtures("both_engines")

ID = "wdr_sample_intake_1"


def sent_before(world, *attempts, **changes):
    sent = Sent(ID, world.rules.key_id, world.clock() - timedelta(minutes=5), attempts)
    return replace(sent, **changes)


def attempt(world, status, code, headers=None):
    body = b'{"code": "%s"}' % code.encode()
    reply = world.gateway.read_recorded_reply(Kind.WITHDRAWAL, status, headers or {}, body)
    return EarlierAttempt(world.clock(), reply)


def without_body(world, amount_minor=12550):
    payment, sent = Payment(ID, amount_minor, "BRL"), sent_before(world, idempotency_key=None)
    submission = intake.Submission(world.gateway, Kind.WITHDRAWAL, payment, None, False, sent=sent)
    return intake.submit(world.runtime, submission, PLATFORM).operation


def test_a_deposit_and_a_withdrawal_may_share_an_id_but_never_a_key(world):
    withdrawal, deposit = (world.submit(kind=k, external_id=ID) for k in ("withdrawal", "deposit"))
    world.work()
    assert withdrawal.idempotency_key == ID != deposit.idempotency_key
    assert (world.get(withdrawal).state, world.get(deposit).state) == ("succeeded", "pending")


def test_observe_mode_takes_hand_overs_but_nothing_to_send(make_world):
    world = make_world(gateway={"mode": "observe"})
    assert refusal_of(world.submit).code == "observe_mode"
    assert world.hand_over().state == "unknown"


def test_what_the_console_was_given_to_send_cannot_be_handed_over(world):
    world.submit(external_id=ID)
    refused = refusal_of(world.submit, external_id=ID, sent=sent_before(world))
    assert refused.code == "already_submitted"


def test_submitting_what_was_handed_over_sends_nothing(world):
    operation = world.submit(external_id=ID, sent=sent_before(world))
    assert world.submit(external_id=ID).id == operation.id
    world.pass_time(60)
    assert world.sends(operation) == []


def test_a_repeat_changes_nothing_and_one_that_differs_is_refused(world):
    sent = sent_before(world, attempt(world, 500, "internal_error"))
    first = world.submit(external_id=ID, sent=sent)
    world.clock.advance(60)
    again = world.submit(external_id=ID, sent=sent)
    assert (again.version, again.quiet_from) == (first.version, first.quiet_from)
    assert len(world.attempts(first)) == 1
    for amount_minor, change, code in [
        (1, {}, "external_id_conflict"),
        (12550, {"idempotency_key": "another-key-entirely"}, "key_conflict"),
        (12550, {"key_id": "another_account"}, "key_id_conflict"),
    ]:
        other = replace(sent, **change)
        assert refusal_of(world.submit, amount_minor, external_id=ID, sent=other).code == code


def test_a_key_is_as_old_as_the_earliest_send_that_we_hear_of(world):
    operation = world.submit(external_id=ID, sent=sent_before(world))
    long_ago = world.clock() - timedelta(days=31)
    world.submit(external_id=ID, sent=sent_before(world, first_sent_at=long_ago))
    world.submit(external_id=ID, sent=sent_before(world))
    assert refusal_of(world.act, Action.RETRY, operation).code == "key_expired"


def test_a_send_that_the_platform_reports_later_restarts_the_quiet_period(world):
    world.paid()  # the control
    sent = sent_before(world)
    operation = world.act_and_approve(Action.CANCEL, world.submit(external_id=ID, sent=sent))
    world.pass_time(world.rules.quiet_period_s - 10)
    world.submit(
        external_id=ID, sent=replace(sent, attempts=[attempt(world, 500, "internal_error")])
    )
    world.pass_time(60)
    assert world.money_events(operation) == []
    wait_out_quiet_period(world)
    assert world.money_events(operation) == ["reserve.released"]


def test_one_that_the_platform_had_paid_is_found_and_captured(world):
    operation = world.hand_over(paid=True, attempts=[attempt(world, 422, "validation_failed")])
    world.work()
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


def test_a_handed_over_refusal_releases_only_on_proof(world):
    world.paid()
    operation = world.hand_over(attempts=[attempt(world, 422, "validation_failed")])
    world.work()
    assert world.money_events(operation) == []
    assert refusal_of(world.act, Action.RETRY, operation).code == "key_refused"
    wait_out_quiet_period(world)
    assert world.money_events(operation) == ["reserve.released"]


def test_a_retry_honours_the_retry_after_that_the_platform_was_given(world):
    limited = attempt(world, 429, "rate_limited", {"Retry-After": "120"})
    operation = world.hand_over(attempts=[limited])
    world.act(Action.RETRY, operation)
    world.pass_time(110)
    assert world.sends(operation) == []
    world.pass_time(20)
    assert world.payments(operation) == 1


def test_without_a_body_it_can_be_cancelled_but_not_retried_or_reissued(world):
    world.paid()
    operation = without_body(world)
    assert refusal_of(world.act, Action.RETRY, operation).code == "no_body"
    world.act_and_approve(Action.CANCEL, operation)
    wait_out_quiet_period(world)
    assert world.money_events(operation) == ["reserve.released"]
    assert refusal_of(world.act, Action.REISSUE, operation).code == "no_body"


def test_a_body_may_come_later_if_its_amount_agrees(world):
    operation, sent = without_body(world), sent_before(world)
    assert refusal_of(world.submit, 1, external_id=ID, sent=sent).code == "external_id_conflict"
    world.submit(external_id=ID, sent=sent)
    world.act(Action.RETRY, operation)
    world.work()
    assert world.payments(operation) == 1


@pytest.mark.parametrize("hands_over", [True, False])
def test_a_watched_operation_becomes_ours_without_being_sent(world, hands_over):
    world.sandbox.plant("withdrawal", ID, "under_review", body=world.body(ID))
    world.chore("sweep main withdrawal")
    (watched,) = world.rows(select(OperationRow))
    world.sandbox.set_status("withdrawal", ID, "completed")
    assert (world.check(watched).state, world.money_events(watched)) == ("succeeded", [])

    for _ in range(2):
        world.submit(external_id=ID, sent=sent_before(world) if hands_over else None)
        world.work()
    assert (world.sends(watched), world.money_events(watched)) == ([], ["reserve.captured"])


def test_a_watched_one_is_taken_over_however_its_pix_key_is_spelled(world):
    external_id = world.new_external_id()
    world.sandbox.plant("withdrawal", external_id, "under_review", pix_key="12345678909")
    world.chore("sweep main withdrawal")
    assert world.rows(select(OperationRow.origin)) == ["watched"]
    sent = Sent(external_id, world.rules.key_id, world.clock())
    assert world.submit(external_id=external_id, cpf="123.456.789-09", sent=sent).reserve == "held"

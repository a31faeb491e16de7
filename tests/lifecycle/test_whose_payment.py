"""A stranger's payment is never ours, and a twin is never forgotten."""

import json

import pytest

from console.domain.identity import same_document, same_pix_key
from console.lifecycle.inputs import EarlierAttempt
from console.sandbox import faults
from tests.support.steps import refusal_of

OTHER_CPF = "52998224725"
ALSO_A_PHONE = "11987654374"
UNPAID = {"outcome": "failed", "evidence": "Ticket 1"}


@pytest.mark.parametrize("kind", ["withdrawal", "deposit"])
@pytest.mark.parametrize("theirs", [{"customer": "u-other"}, {"cpf": OTHER_CPF}])
def test_a_duplicate_of_another_customer_is_a_conflict_that_people_can_close(world, kind, theirs):
    operation = world.submit(kind=kind)
    body = world.body(operation.external_id, kind=kind, **theirs)
    world.sandbox.plant(kind, operation.external_id, body=body)
    world.pass_time(60)
    assert world.events(operation) == ["operation.sending", "operation.conflict"]
    world.act_and_approve("record_outcome", operation, **UNPAID)
    world.work()
    assert (world.check(operation).state, world.get(operation).net_minor) == ("failed", 0)


def test_what_a_strangers_id_stopped_can_be_reissued_and_paid(world):
    first = world.submit()
    world.sandbox.plant("withdrawal", first.external_id, body=world.body("other", cpf=OTHER_CPF))
    world.work()
    world.act_and_approve("record_outcome", first, **UNPAID)
    world.work()
    second = world.get(world.act_and_approve("reissue", first).successor_id)
    world.act("record_reserve", second, world.person("finance1"))
    world.work()
    assert (world.payments(second), world.get(second).reserve) == (1, "captured")


def test_money_that_reached_our_destination_cannot_be_recorded_as_unpaid(world):
    operation = world.hand_over()
    body = world.body(operation.external_id, customer="u-other")
    world.sandbox.plant("withdrawal", operation.external_id, body=body)
    world.pass_time(world.rules.quiet_period_s + 1)
    assert world.get(operation).cause == "customer_mismatch"
    assert (
        refusal_of(world.act, "record_outcome", operation, **UNPAID).code == "contradicts_gateway"
    )


@pytest.mark.usefixtures("both_profiles")
def test_a_cpf_key_is_not_the_phone_key_with_the_same_digits(world):
    operation = world.submit(cpf=ALSO_A_PHONE)
    world.sandbox.set_outcome("completed", pix_key=f"+55{ALSO_A_PHONE}")
    world.work()
    assert (world.get(operation).cause, world.money_events(operation)) == (
        "destination_mismatch",
        [],
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "is_same"),
    [
        ("01234567890", "1234567890", True),
        ("123.456.789-09", "12345678909", True),
        ("+55 (11) 98765-4321", "11987654321", True),
        ("+5511987654374", "5511987654374", True),
        ("Cliente@Mail.example", "cliente@mail.example", True),
        ("a.b@mail.example", "ab@mail.example", False),
        ("+5511987654374", "11987654374", False),
    ],
)
def test_two_spellings_of_a_pix_key(ours, theirs, is_same):
    assert same_pix_key(ours, theirs) is is_same


def test_a_document_that_the_gateway_hides_is_not_another_one():
    assert same_document("12345678909", "***.456.789-**")
    assert not same_document("12345678909", OTHER_CPF)


@pytest.mark.parametrize("difference", ["customer", "key"])
def test_a_watched_operation_is_not_taken_over_by_another_request(world, difference):
    external_id = world.new_external_id()
    theirs = json.loads(world.body(external_id, cpf=ALSO_A_PHONE))
    if difference == "customer":
        theirs["player"]["external_ref"] = "u-other"
    else:
        theirs["destination"]["pix"] = {"key_type": "phone", "key": f"+55{ALSO_A_PHONE}"}
    world.sandbox.plant("withdrawal", external_id, "under_review", body=json.dumps(theirs).encode())
    world.chore("sweep main withdrawal")
    refusal = refusal_of(world.submit, external_id=external_id, cpf=ALSO_A_PHONE)
    assert refusal.code == "external_id_conflict"


def test_a_strangers_payment_is_never_cancelled(world):
    external_id = f"wdr_sample_{1:08}"
    body = world.body(external_id, cpf=OTHER_CPF)
    theirs = world.sandbox.plant("withdrawal", external_id, "under_review", body=body)
    problem = json.dumps({"code": "duplicate_external_id", "existing": theirs}).encode()
    reply = world.gateway.read_recorded_reply("withdrawal", 409, {}, problem)
    operation = world.hand_over(attempts=[EarlierAttempt(world.clock(), reply)])
    world.act_and_approve("cancel", operation)
    world.pass_time(60)
    assert (world.get(operation).state, world.sandbox.requests("cancel")) == ("conflict", [])


def with_a_twin_that_look_ups_then_miss(world):
    world.sandbox.set_outcome("failed", amount_minor=999)
    operation = world.paid()
    assert operation.cause == "amount_mismatch"
    world.clock.advance(100)
    world.sandbox.plant("withdrawal", operation.external_id, body=operation.body)
    world.check(operation)
    world.sandbox.settings.lookup_lag_s = 50
    world.check(operation)
    return world.check(operation)


@pytest.mark.usefixtures("both_profiles")
def test_a_twin_that_was_seen_paid_is_never_forgotten(world):
    operation = with_a_twin_that_look_ups_then_miss(world)
    assert operation.gateway_state == "succeeded"
    assert (
        refusal_of(world.act, "record_outcome", operation, **UNPAID).code == "contradicts_gateway"
    )
    world.act_and_approve("record_outcome", operation, outcome="succeeded", evidence="Line 1")
    world.work()
    assert world.money_events(operation) == ["reserve.captured"]
    assert world.get(operation).net_minor == -world.sandbox.ledger.net(operation.external_id)


def test_a_twin_that_only_the_sweep_has_seen_stops_a_reissue(world):
    world.sandbox.set_outcome("failed")
    operation = world.paid()
    world.sandbox.plant("withdrawal", operation.external_id, body=operation.body)
    world.sandbox.fail(faults.server_error(), on="lookup", times=None)
    for _ in range(2):  # the reviews, then the changes
        world.chore("sweep main withdrawal")
        world.clock.advance(1)
    assert (world.get(operation).state, world.get(operation).cause) == ("conflict", "two_objects")


def test_news_voids_an_outcome_that_waits_for_approval(world):
    operation = world.under_review()
    world.sandbox.set_status("withdrawal", operation.external_id, "processing")
    world.act("record_outcome", world.check(operation), **UNPAID)
    world.sandbox.set_status("withdrawal", operation.external_id, "pending")
    found = world.check(operation)
    assert (found.state, found.open_approval_id) == ("pending", None)

import pytest
from sqlalchemy import select

from console.store.tables.approvals import ApprovalRequest
from console.store.tables.control import HoldReason
from console.tracking.holds import place_hold
from tests.support.forms import forms, send, words
from tests.support.web import signed_in
from tests.support.world import CPF

TYPED = {"reason": "Ticket 7.", "outcome": "failed", "evidence": "Line 3", "reference": "Entry 9"}


def awaiting_reserve(world):
    return world.get(world.act_and_approve("reissue", world.refused()).successor_id)


READY_FOR = {
    "retry": lambda world: world.hand_over(),
    "cancel": lambda world: world.under_review(),
    "reissue": lambda world: world.refused(),
    "record-outcome": lambda world: world.under_review(),
    "record-reserve": awaiting_reserve,
}


@pytest.fixture
def client(world):
    return signed_in(world, world.team()[2])


def says(client, operation, action):
    page = client.get(f"/operations/{operation.id}/{action}")
    assert page.status_code == 200
    return words(page)


@pytest.mark.parametrize("action", READY_FOR)
def test_an_action_is_judged_in_order_and_has_one_effect(world, client, action):
    operation = READY_FOR[action](world)
    path = f"/operations/{operation.id}/{action}"
    page, viewer = client.get(path), signed_in(world, world.person("viewer"))
    bad = {"reason": "x" * 2001, "reference": ""}

    assert path not in forms(viewer.get(path))
    assert viewer.post(path, data=bad).status_code == 400
    assert viewer.submit(path, version="0", **bad).status_code == 403
    assert client.put(path, data={"csrf_token": client.csrf_token()}).status_code == 405
    for version in ("0", "", "x", "9" * 5000):
        assert client.submit(path, version=version, **bad).status_code == 409
    assert send(client, page, path, **bad).status_code == 422
    assert world.get(operation).version == operation.version

    assert send(client, page, path, **TYPED).status_code == 303
    after_one = world.get(operation).version
    again = send(client, page, path, **TYPED)
    assert again.status_code == 409
    assert "that action counted, and only once" in words(again)
    assert world.get(operation).version == after_one > operation.version
    assert client.get(f"/operations/op_none/{action}").status_code == 404


def test_anyone_may_check_but_only_by_a_form(world):
    operation, viewer = world.hand_over(paid=True), signed_in(world, world.person("viewer"))
    path = f"/operations/{operation.id}/check"
    assert (viewer.get(path).status_code, viewer.post(path).status_code) == (405, 400)
    world.work()
    world.sandbox.set_status("withdrawal", operation.external_id, "returned")
    assert [viewer.submit(path).status_code for _ in range(2)] == [303, 303]
    world.work()
    assert world.money_events(operation) == ["reserve.captured", "reserve.refunded"]


def test_a_stale_form_comes_back_with_its_text_and_can_be_sent_again(world, client):
    operation = world.hand_over()
    path = f"/operations/{operation.id}/retry"
    stale = client.submit(path, version="0", reason="<b>Ticket 7</b>")
    assert "<b>Ticket 7</b>" in words(stale)
    assert send(client, stale, path).status_code == 303
    world.work()
    assert world.payments(operation) == 1


def test_cancel_says_what_happens_in_each_situation(world, client):
    at_gateway, in_doubt = world.under_review(), world.hand_over()
    assert "only when the gateway says so" in says(client, at_gateway, "cancel")
    assert "the proof must wait. Time left:" in says(client, in_doubt, "cancel")
    assert "never received it" in says(client, world.submit(), "cancel")
    assert "R$ 125.50 goes back to the customer" in says(client, in_doubt, "cancel")
    assert "One other person must approve" in says(client, in_doubt, "cancel")
    deposit = says(client, world.submit(kind="deposit"), "cancel")
    assert "none is given back" in deposit
    assert "must approve" not in deposit
    large = world.submit(1_000_000)
    assert "Nobody could approve this" in says(client, large, "cancel")
    support = signed_in(world, world.person("support"))
    assert "2 other people must approve" in says(support, large, "cancel")


def test_retry_says_when_sends_are_held(world, client):
    operation = world.hand_over()
    assert "Nothing goes out until" not in says(client, operation, "retry")
    with world.store.write() as tx:
        place_hold(tx, HoldReason.PAUSED, "main")
    assert "Nothing goes out until" in says(client, operation, "retry")


def test_a_refusal_says_why_and_until_when(world, client):
    assert "A reissue would pay it twice" in says(client, world.paid(), "reissue")
    assert "It may be allowed from" in says(client, world.hand_over(), "record-outcome")


@pytest.mark.usefixtures("both_profiles")
def test_reissue_offers_and_changes_only_correctable_fields(world, client):
    operation = world.act_and_approve("cancel", world.submit())
    path = f"/operations/{operation.id}/reissue"
    page = client.get(path)
    assert ('name="email"' in page.text) == (world.profile == "dracma")
    assert "Now: ***.456.789-**" in words(page)
    assert "must reserve R$ 125.50 again" in words(page)
    assert CPF not in page.text
    assert "cliente@mail" not in page.text

    wrong = send(client, page, path, reason="Typo.", name="Nome Certo", document="123")
    assert (wrong.status_code, 'value="Nome Certo"' in wrong.text) == (422, True)
    assert "not a valid CPF" in words(wrong)
    send(client, wrong, path, reason="Typo.", name="Nome Certo", amount="999")
    (asked,) = world.rows(select(ApprovalRequest).where(ApprovalRequest.action == "reissue"))
    payment = world.gateway.read_payment(operation.kind, asked.payload)
    assert (payment.customer.name, payment.amount_minor) == ("Nome Certo", 12550)

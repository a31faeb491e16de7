"""No page lets a person act, or tell a customer, without what the console knows against it."""

import pytest

from console.lifecycle.inputs import EarlierAttempt
from console.operations.restore import mark_restored
from console.sandbox import faults
from console.store.tables.operations import OperationRow
from console.web.formatting import copyable
from tests.support.forms import forms, send
from tests.support.pages import text_of
from tests.support.sheets import rows_of
from tests.support.steps import resume_after_restore, wait_out_quiet_period
from tests.support.web import app_of, signed_in
from tests.web import test_reissue_pages as reissues
from tests.web.test_amounts import ask, form, page, read, record
from tests.web.test_plain_answers import answers, expect
from tests.web.test_reissue_pages import ASKED_AGAIN, reissue

SAME_CUSTOMER = "another payment to this same customer"


def ask_again(world):
    world.clock.advance(60)
    world.paid(customer="u-1")


@pytest.mark.parametrize("address", ["", "/{}", "/several?ids={}"])
def test_a_reissue_is_not_approved_from_a_page_that_lacked_the_warning(world, read_it, address):
    original = world.refused(customer="u-1")
    request = world.act("reissue", original).approval_id
    client = signed_in(world, world.person("finance1"))
    address = "/approvals" + address.format(request)
    path = "/approvals/several" if "several" in address else f"/approvals/{request}/approve"
    for _ in range(2):  # the second page warns of one, when there are two
        drawn = client.get(address)
        ask_again(world)
        read_it()
        refused = send(client, drawn, path)
        assert (refused.status_code, ASKED_AGAIN in text_of(refused)) == (409, True)
    read_it()
    fields = forms(client.get(address))[path]
    read_it()
    assert client.post(path, data=fields | {"warned": []}).status_code == 409
    assert world.get(original).successor_id is None
    assert client.post(path, data=fields).status_code == 303
    assert world.get(original).successor_id


def test_a_reissue_is_not_funded_from_a_page_that_lacked_the_warning(world, read_it):
    successor = reissue(world, world.refused(customer="u-1"))
    client = signed_in(world, world.person("finance1"))
    path = f"/operations/{successor.id}/record-reserve"
    drawn = client.get(path)
    ask_again(world)
    read_it()
    refused = send(client, drawn, path, reference="Entry 1")
    assert (refused.status_code, ASKED_AGAIN in text_of(refused)) == (409, True)
    read_it()
    assert send(client, refused, path, reference="Entry 1").status_code == 303


def test_reissue_is_not_the_advice_once_the_customer_has_asked_again(world):
    original = world.refused(customer="u-1")
    ask_again(world)
    said = answers(world, original)
    assert (ASKED_AGAIN in said["now"], said["primary"]) == (True, [])


def test_an_amount_goes_only_with_an_outcome_in_which_it_was_paid(world):
    doubted = world.hand_over(77700)
    wait_out_quiet_period(world)
    for outcome in ("failed", "cancelled"):
        refused = ask(world, doubted, outcome, paid="120,00")
        assert (refused.status_code, "nothing was paid. Clear" in text_of(refused)) == (422, True)
    assert "all of it came back. If only a part did" in form(world, doubted)
    record(world, doubted, "returned", paid="120,00")
    assert "Returned: all R$ 120.00 paid, of R$ 777.00 asked" in page(world, doubted, "where")
    assert "Paid R$ 120.00" not in page(world, doubted) + read(world, "/approvals")


def test_what_was_typed_comes_back_whole_when_a_colleague_acted_first(world):
    doubted = world.hand_over()
    wait_out_quiet_period(world)
    ask(world, doubted)
    late = signed_in(world, world.person("support2")).submit(
        f"/operations/{doubted.id}/record-outcome", paid="15,00", evidence="CPF 529.982.247-25"
    )
    assert "What you typed: 15,00 CPF 529.982.247-25" in text_of(late)


@pytest.mark.parametrize(("recorded", "hides"), [(12550, True), (25100, False)])
def test_a_twin_that_is_not_recorded_is_not_hidden(world, recorded, hides):
    withdrawal = world.paid(12550)
    world.sandbox.plant("withdrawal", withdrawal.external_id, body=withdrawal.body)
    world.check(withdrawal)
    ask(world, withdrawal, paid_minor=recorded)
    more = "another R$ 125.50 under this external_id, charged to nobody"
    assert (more in read(world, "/approvals")) == hides
    world.approve(world.get(withdrawal).open_approval_id)
    world.work()
    assert world.payments(withdrawal) == 2
    said = answers(world, withdrawal)
    assert (more in said["where"], more in said["now"]) == (hides, hides)
    assert ("charged to nobody 1 R$ 125.50" in read(world, "/reports/period")) == hides


def test_both_pages_say_that_an_original_and_its_reissue_were_paid(world):
    original = world.refused()
    successor = reissues.send(world, reissue(world, original))
    world.sandbox.plant("withdrawal", original.external_id, body=original.body)
    world.check(original)
    record(world, original)
    for link in (original, successor):
        said = answers(world, link)
        assert "paid more than once" in said["where"]
        assert "Have finance check" in said["now"]


def test_another_payment_to_the_same_customer_is_neither_ours_nor_a_strangers(world):
    external_id = world.new_external_id()
    world.sandbox.plant("withdrawal", external_id, body=world.body(external_id, 5000))
    withdrawal = world.paid(external_id=external_id)
    (other,) = withdrawal.shown
    assert "other payment to this same customer" in page(world, withdrawal, "why")
    assert "omebody else's" not in page(world, withdrawal)
    details = page(world, withdrawal, "details")
    assert (other.id in details, other.status in details) == (False, False)
    export = signed_in(world, world.person("viewer")).get("/export/operations.csv?tab=all")
    assert other.id not in rows_of(export)[1]
    wait_out_quiet_period(world)
    asking = form(world, withdrawal)
    assert (SAME_CUSTOMER in asking, "shows only another payment" in asking) == (True, True)
    ask(world, withdrawal, "failed")
    assert SAME_CUSTOMER in read(world, "/approvals")
    world.approve(world.get(withdrawal).open_approval_id)
    world.work()
    assert SAME_CUSTOMER in read(world, f"/operations/{withdrawal.id}/reissue", role="support")


def test_a_restore_may_have_forgotten_the_reissue_of_an_older_operation(world):
    world.team()
    older = world.refused()
    world.clock.advance(60)
    mark_restored(world.runtime, world.person("finance1"))
    resume_after_restore(world)
    forgot = "may have forgotten a reissue"
    expect(world, older, "a reissue may have been", forgot, forgot, "We are confirming")
    assert forgot in read(world, f"/operations/{older.id}/reissue", role="support")
    world.clock.advance(60)
    assert forgot not in page(world, world.refused())


def test_a_hand_over_that_waits_for_a_second_attempt_blames_no_restore(make_world):
    world = make_world(profile="token")
    world.sandbox.set_outcome("failed")
    lost = world.gateway.read_recorded_reply("withdrawal", 500, {}, b"")
    handed = world.hand_over(paid=True, attempts=[EarlierAttempt(world.clock(), lost)] * 2)
    world.work()
    said = answers(world, handed)
    assert "A second attempt may have been paid" in said["where"]
    assert "Time left" in said["now"]
    assert "restore" not in str(said).lower()


def test_a_retry_whose_look_up_fails_says_that_it_was_not_sent(make_world):
    world = make_world(profile="token")
    unknown = world.unknown()
    assert "was not sent" not in answers(world, unknown)["why"]
    sends = len(world.sends(unknown))
    world.sandbox.fail(faults.server_error(), on="lookup", times=None)
    world.act("retry", unknown)
    while world.get(unknown).state == "sending":
        world.pass_time(30)
    assert len(world.sends(unknown)) == sends
    assert "not sent The look-up that must come first failed" in answers(world, unknown)["why"]


def test_a_masked_id_has_no_copy_button(world):
    with app_of(world).test_request_context():
        assert "data-copy" not in copyable("wdr_***.456.789-**")
        assert "data-copy" in copyable("wdr_1")


def test_a_reissue_stopped_by_a_later_one_leads_to_a_cancel(world):
    stopped = world.hand_over()
    with world.store.write() as tx:  # tests/operations/test_restore.py gets there the real way
        tx.get_one(OperationRow, stopped.id).cause = "reissued_since"
    expect(world, stopped, "do not know", "a later reissue", "then reissue it", "confirm", "Cancel")

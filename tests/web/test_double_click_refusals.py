"""What the server does about a confirmation that comes just as its page opened."""

import pytest
from sqlalchemy import select

from console.access import changes
from console.operations.bulk import runs
from console.operations.bulk.preview import preview
from console.store.tables.access import ApiToken
from console.store.tables.approvals import Approval
from console.store.tables.audit import AuditEntry
from tests.support.access import with_password
from tests.support.forms import forms, send, words
from tests.support.quick_hashes import quick_hashes  # noqa: F401
from tests.support.web import signed_in

pytestmark = pytest.mark.usefixtures("read_it")

BY_A_CLICK = {"Referer": "http://localhost/", "Accept": "text/html,*/*;q=0.8"}
TOO_SOON = "Read this page, then press the button again."
TYPED = "What took a while to type."


def ask(world):
    world.clock.advance(1)
    return world.act("cancel", world.submit()).approval_id


@pytest.mark.parametrize("then", ["next", "inbox"])
def test_the_page_that_an_approval_leads_to_approves_nothing_at_once(world, read_it, then):
    first, second = ask(world), ask(world)
    finance, path = signed_in(world, world.person("finance1")), f"/approvals/{second}/approve"
    done = send(
        finance, finance.get(f"/approvals/{first}"), f"/approvals/{first}/approve", then=then
    )
    page = finance.get(done.location)
    for _ in range(2):
        page = send(finance, page, path)
        assert (page.status_code, TOO_SOON in words(page)) == (409, True)
    assert world.rows(select(Approval.request_id)) == [first]
    read_it()
    assert send(finance, page, path).status_code == 303
    assert set(world.rows(select(Approval.request_id))) == {first, second}


def test_a_program_that_opens_each_request_itself_never_waits(world):
    asked, finance = [ask(world) for _ in range(3)], signed_in(world, world.person("finance1"))
    for path in (f"/approvals/{each}" for each in asked):
        assert send(finance, finance.get(path), f"{path}/approve").status_code == 303


def confirmations(world):
    """Who, the page, its form's action, and the form's own fields."""
    support, finance, _ = world.team()
    admin, person = world.person("admin"), with_password(world, "finance3")
    changes.ask_for_token(world.runtime, admin, "reports", ["read"], None)
    reissue = world.act_and_approve("reissue", world.refused()).successor_id
    unstarted, running = (
        preview(world.runtime, support, "retry", [world.unknown().id]).id for _ in range(2)
    )
    reason = {"reason": TYPED}
    for who, operation_id, action, fields in (
        (support, world.unknown().id, "retry", reason),
        (support, world.unknown().id, "cancel", reason),
        (support, world.refused().id, "reissue", reason),
        (support, world.under_review().id, "record-outcome", reason | OUTCOME),
        (finance, reissue, "record-reserve", {"reference": TYPED}),
    ):
        yield who, *[f"/operations/{operation_id}/{action}"] * 2, fields
    yield support, f"/bulk/{unstarted}", f"/bulk/{unstarted}/start", reason
    runs.start(world.runtime, support, running, reason="")
    yield support, f"/bulk/{running}", f"/bulk/{running}/stop", {}
    yield finance, "/approvals/several?scope=all", "/approvals/several", {}
    for who, verb, fields in (
        (finance, "approve", {}),
        (finance, "reject", reason),
        (support, "withdraw", {}),
    ):
        page = f"/approvals/{ask(world)}"
        yield who, page, f"{page}/{verb}", fields
    yield admin, f"/admin/people/{person.id}/reset-password", None, reason
    yield admin, f"/admin/people/{person.id}/disable", None, {}
    yield admin, f"/admin/people/{with_password(world, 'viewer').id}", None, reason | ROLES
    yield admin, f"/admin/tokens/{world.rows(select(ApiToken.id))[0]}/revoke", None, {}


OUTCOME = {"outcome": "failed", "evidence": "Ticket 12"}
ROLES = {"roles": ["viewer", "support"]}


def test_every_confirmation_waits_to_be_read_and_keeps_what_was_typed(world, read_it):
    for who, address, action, fields in confirmations(world):
        client, audited = signed_in(world, who), world.rows(select(AuditEntry.sequence))
        page = client.get(address, headers=BY_A_CLICK)
        page = client.post(action or address, data=forms(page)[action] | fields)
        assert (page.status_code, TOO_SOON in words(page)) == (409, True), address
        assert world.rows(select(AuditEntry.sequence)) == audited
        assert TYPED in page.text or not fields, address
        read_it()
        done = client.post(action or address, data=forms(page)[action] | fields)
        assert done.status_code == 303, address

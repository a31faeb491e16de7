from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import delete

from console.domain.actors import Via
from console.domain.refusals import Refused
from console.domain.text import InvalidInput
from console.operations import decisions
from console.store.tables.approvals import ApprovalRequest
from console.store.tables.people import Grant
from tests.support.steps import refusal_of

pytestmark = pytest.mark.usefixtures("both_engines")
LARGE = 1_000_000


def ask_reissue(world, amount_minor=12550, actor=None):
    operation = world.refused(amount_minor)
    return operation, world.act("reissue", operation, actor).approval_id


def test_only_another_person_with_an_approving_role_in_a_browser_approves(world):
    support, finance, other = world.team()
    operation, request_id = ask_reissue(world, actor=finance)
    world.clock.advance(1)
    people = [finance, support, world.person("admin"), world.person("finance3")]
    people.append(replace(other, via=Via.COMMAND))
    codes = [refusal_of(world.approve, request_id, person).code for person in people]
    assert codes == ["own", "role", "role", "too_new", "role"]
    assert world.get(operation).successor_id is None


@pytest.mark.parametrize(("amount_minor", "done"), [(LARGE - 1, True), (LARGE, False)])
def test_a_large_amount_needs_one_more(world, amount_minor, done):
    operation, request_id = ask_reissue(world, amount_minor)
    world.approve(request_id)
    assert bool(world.get(operation).successor_id) is done


def test_nobody_counts_twice(world):
    operation, request_id = ask_reissue(world, LARGE)
    world.approve(request_id)
    assert refusal_of(world.approve, request_id).code == "approved_already"
    world.approve(request_id, world.person("finance2"))
    assert world.get(operation).successor_id


def test_two_approvers_at_once_cause_one_effect(world):
    operation, request_id = ask_reissue(world)

    def approve(actor):
        try:
            return bool(world.approve(request_id, actor))
        except Refused:
            return False

    with ThreadPoolExecutor(2) as people:
        assert sum(people.map(approve, world.team()[1:])) == 1
    assert world.money_events(world.get(world.get(operation).successor_id)) == ["reserve.requested"]


def test_an_approval_is_void_if_the_request_changes(world):
    operation, request_id = ask_reissue(world, LARGE)
    world.approve(request_id)
    with world.store.write() as tx:
        request = tx.get_one(ApprovalRequest, request_id)
        request.payload = request.payload.replace(b"Cliente", b"Outro")
    world.approve(request_id, world.person("finance2"))
    assert world.get(operation).successor_id is None


def test_an_approver_who_saw_another_request_is_refused(world):
    _, request_id = ask_reissue(world)
    finance = world.person("finance1")
    refusal = refusal_of(decisions.approve, world.runtime, finance, request_id, digest="0" * 32)
    assert refusal.code == "stale"


def test_an_approval_stops_counting_when_its_role_goes(world):
    operation, request_id = ask_reissue(world, LARGE)
    leaver = world.person("finance1")
    world.approve(request_id, leaver)
    with world.store.write() as tx:
        tx.execute(delete(Grant).where(Grant.person_id == leaver.id))
    world.approve(request_id, world.person("finance2"))
    assert world.get(operation).successor_id is None


def test_a_request_that_nobody_could_approve_is_refused(world):
    operation = world.refused(LARGE)
    refusal = refusal_of(world.act, "reissue", operation, world.person("finance1"))
    assert (refusal.code, dict(refusal.message.values)) == (
        "too_few_approvers",
        {"needed": 2, "count": 1},
    )


def test_a_small_team_can_let_support_approve(make_world):
    world = make_world(approvals={"roles": ["finance", "support"]})
    operation, request_id = ask_reissue(world, LARGE, world.person("finance1"))
    for name in ("support", "finance2"):
        world.approve(request_id, world.person(name))
    assert world.get(operation).successor_id


def test_a_request_expires_after_96_hours(world):
    operation, request_id = ask_reissue(world)
    world.clock.advance(96 * 3600)
    assert refusal_of(world.approve, request_id).code == "request_expired"
    world.chore("expire requests")
    assert world.get(operation).open_approval_id is None


def test_rejecting_needs_a_reason_and_only_the_requester_withdraws(world):
    operation, request_id = ask_reissue(world)
    support, finance, _ = world.team()
    with pytest.raises(InvalidInput, match="reason"):
        decisions.reject(world.runtime, finance, request_id, reason="")
    assert refusal_of(decisions.reject, world.runtime, support, request_id, reason="No").of_role
    assert refusal_of(decisions.withdraw, world.runtime, finance, request_id).of_role
    assert world.get(operation).open_approval_id == request_id


def test_the_guard_runs_again_at_the_approval(world):
    operation, request_id = ask_reissue(world)
    world.restart({"mode": "observe"})
    assert refusal_of(world.approve, request_id).code == "observe_mode"
    assert world.get(operation).successor_id is None

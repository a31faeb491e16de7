import pytest
from sqlalchemy import select

from console.approvals.requests import Ask, digest_of, open_request
from console.domain.refusals import Refused
from console.domain.text import InvalidInput
from console.operations.approve_several import MAX_REQUESTS, approve_several
from console.store.tables.approvals import Approval, ApprovalRequest, Subject
from console.store.tables.audit import AuditEntry

pytestmark = pytest.mark.usefixtures("both_engines")


def digests(world, *ids):
    with world.store.read() as reading:
        return {each: digest_of(reading, reading.get_one(ApprovalRequest, each)) for each in ids}


def approve(world, previewed, name="finance1"):
    refused = approve_several(world.runtime, world.person(name), previewed)
    return [why.code for why in refused.values()]


def audited(world):
    query = select(AuditEntry).where(AuditEntry.action == "approve").order_by(AuditEntry.sequence)
    return [entry.refusal for entry in world.rows(query)]


def test_each_is_carried_out_and_audited_and_a_repeat_does_nothing(world):
    operations = [world.under_review() for _ in range(2)]
    previewed = digests(world, *(world.act("cancel", each).approval_id for each in operations))
    assert approve(world, previewed) == []
    assert approve(world, previewed) == ["request_closed"] * 2
    world.work()
    for operation in operations:
        assert world.payments(operation) == 0
        assert world.money_events(operation) == ["reserve.released"]
    assert audited(world) == [None, None, "request_closed", "request_closed"]


def test_large_amounts_outcomes_and_access_are_refused_and_the_rest_go_on(world):
    large = world.act("cancel", world.submit(1_000_000))
    small = world.act("cancel", world.submit(999_999))
    outcome = world.act("record_outcome", world.under_review(), outcome="failed", evidence="T-1")
    admin = world.person("admin")
    with world.store.write() as tx:
        ask = Ask(Subject.ACCESS, "new@payops.example", "grant", 1, "New colleague.")
        access = open_request(tx, world.runtime.policy, admin, ask)
    previewed = digests(world, large.approval_id, outcome.approval_id, access.id, small.approval_id)
    codes = ["large_alone", "outcome_alone", "access_alone"]
    assert approve(world, previewed) == codes
    assert world.rows(select(Approval.request_id)) == [small.approval_id]
    assert audited(world) == [*codes, None]


def test_ones_own_a_changed_and_a_missing_request_are_refused(world):
    own = world.act("cancel", world.submit(), world.person("finance1")).approval_id
    changed = world.act("cancel", world.submit()).approval_id
    previewed = digests(world, own, changed) | {"apr_none": ""}
    with world.store.write() as tx:
        tx.get_one(ApprovalRequest, changed).reason = "Another reason."
    assert approve(world, previewed) == ["own", "stale", "not_found"]
    assert world.rows(select(Approval)) == []


def test_the_role_and_the_number_are_checked_first(world):
    with pytest.raises(Refused, match="role"):
        approve(world, {}, "support")
    for count in (0, MAX_REQUESTS + 1):
        with pytest.raises(InvalidInput):
            approve(world, {f"apr_{number}": "" for number in range(count)})

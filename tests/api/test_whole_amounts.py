"""A platform that moves whole amounts by an event's type, and reads no `net_minor`."""

from collections import Counter

import pytest

pytestmark = pytest.mark.usefixtures("both_profiles")

WITHDRAWALS = {"reserve.captured": True, "reserve.released": False, "reserve.refunded": False}
DEPOSITS = {"operation.succeeded": True, "operation.returned": False}


def standing(events):
    """What stands paid, by external_id."""
    paid, applied = Counter(), set()
    for event in events:
        operation, event_type = event["operation"], event["type"]
        name, is_deposit = operation["external_id"], operation["kind"] == "deposit"
        if event_type == "ledger.correction":
            field, value = ("state", "succeeded") if is_deposit else ("reserve", "captured")
            mark, is_paid = event["id"], operation[field] == value
        else:
            mark = name, event_type
            is_paid = (DEPOSITS if is_deposit else WITHDRAWALS).get(event_type)
        if is_paid is not None and mark not in applied:
            paid[name] = operation["amount_minor"] * is_paid
        applied.add(mark)
    return paid


@pytest.mark.parametrize("kind", ["withdrawal", "deposit"])
def test_it_stays_right_through_returns_and_reversals(world, api, kind):
    paid = "completed" if kind == "withdrawal" else "paid"
    outcomes = {paid: "succeeded", "failed": "failed", "returned": "returned"}
    world.sandbox.set_outcome("pending", kind=kind)
    for statuses in (
        ["failed", paid, "returned"],
        ["returned"],
        [paid, "returned"],
        [paid, "failed", paid, "failed", paid, "returned"],
    ):
        operation = world.submit(10000, kind)
        world.work()
        for status in statuses:
            world.sandbox.set_status(kind, operation.external_id, status)
            if world.check(operation).state == "conflict":
                fields = {"outcome": outcomes[status], "evidence": "Ticket 1"}
                world.act_and_approve("record_outcome", operation, **fields)
                world.work()
            events = api.get("/api/v1/events").json["data"]
            expected = 10000 if status == paid else 0
            assert standing(events * 2)[operation.external_id] == expected, statuses

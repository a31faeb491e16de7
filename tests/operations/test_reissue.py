import json

import pytest

from console.domain.text import InvalidInput
from console.operations import pauses, reserves
from console.sandbox import faults
from tests.support.steps import call, claim_one, commit, refusal_of
from tests.support.world import PLATFORM

pytestmark = pytest.mark.usefixtures("both_engines")


def reissued(world, operation, **fields):
    return world.get(world.act_and_approve("reissue", operation, **fields).successor_id)


def answer(world, operation, reserved):
    return reserves.answer(world.runtime, operation.id, reserved=reserved, by=PLATFORM)


@pytest.mark.usefixtures("both_profiles")
def test_nothing_is_sent_until_the_new_reserve_is_confirmed(world):
    first = world.refused()
    second = reissued(world, first)
    world.pass_time(3600)
    assert (second.state, second.reserve, world.sends(second)) == ("awaiting_reserve", "none", [])
    answer(world, second, True)
    answer(world, second, True)
    world.work()
    assert second.external_id.startswith("wdr_")
    assert second.idempotency_key == second.external_id != first.external_id
    assert (world.payments(first), world.payments(second)) == (0, 1)
    assert world.money_events(first) == ["reserve.released"]
    assert world.money_events(second) == ["reserve.requested", "reserve.captured"]
    assert refusal_of(answer, world, second, False).code == "reserve_confirmed"


def test_only_an_approver_records_a_reserve(world):
    second = reissued(world, world.refused())
    assert refusal_of(world.act, "record_reserve", second).of_role
    world.act("record_reserve", second, world.person("finance1"))
    world.work()
    assert world.payments(second) == 1


@pytest.mark.parametrize("how", ["declined", "cancelled"])
def test_unfunded_and_stopped_it_releases_nothing_and_refuses_a_late_confirmation(world, how):
    second = reissued(world, world.refused())
    if how == "declined":
        answer(world, second, False)
    else:
        world.act_and_approve("cancel", second)
    assert answer(world, second, False).state == "cancelled"
    assert refusal_of(answer, world, second, True).code == "reserve_not_wanted"
    world.pass_time(60)
    assert (world.money_events(second), world.sends(second)) == (["reserve.requested"], [])


def test_a_deposit_needs_no_reserve(world):
    second = reissued(world, world.refused(kind="deposit", code="velocity_exceeded"))
    world.work()
    assert (second.external_id[:4], world.get(second).state) == ("dep_", "pending")


def test_only_correctable_fields_change(world):
    first = world.refused(code="document_mismatch")
    with pytest.raises(InvalidInput):
        world.act("reissue", first, changes={"amount": "1"})
    with pytest.raises(InvalidInput, match="document"):
        world.act("reissue", first, changes={"document": "111.111.111-12"})
    second = reissued(world, first, changes={"document": "529.982.247-25", "name": ""})
    expected = json.loads(first.body) | {"external_id": second.external_id}
    expected["player"]["document"]["number"] = "52998224725"
    assert json.loads(second.body) == expected


def test_one_successor_at_most(world):
    first = world.refused()
    world.act("reissue", first)
    assert refusal_of(world.act, "reissue", first).code == "request_open"
    world.approve(world.get(first).open_approval_id)
    assert refusal_of(world.act, "reissue", first).code == "reissued"


def test_it_is_refused_while_money_may_move_or_where_it_could_not_help(world):
    bad_key = '{"code": "validation_failed", "errors": [{"field": "destination.pix.key"}]}'
    world.sandbox.fail(faults.raw(400, bad_key))
    cases = {
        "uncorrectable": [world.paid(), world.refused(code="amount_above_maximum")],
        "blocked": [
            world.refused(code="player_blocked"),
            world.refused(code="destination_blocked"),
        ],
        "paid": [world.paid()],
        "still_open": [world.hand_over(), world.under_review()],
    }
    for code, operations in cases.items():
        assert {refusal_of(world.act, "reissue", each).code for each in operations} == {code}


@pytest.mark.usefixtures("both_profiles")
def test_it_is_not_sent_if_any_predecessor_turns_out_live(world):
    first = world.refused()
    second = reissued(world, first)
    answer(world, second, False)
    third = reissued(world, second)
    world.sandbox.plant("withdrawal", first.external_id)
    answer(world, third, True)
    world.work()
    assert world.get(first).state == "conflict"
    assert (world.get(third).state, world.get(third).cause) == ("unknown", "predecessor_live")
    world.sandbox.settings.lookup_filter = "empty"
    world.act("retry", third)
    world.work()
    assert world.sends(third) == []
    assert world.act_and_approve("cancel", third).reserve == "released"


def test_it_waits_for_a_well_formed_answer_about_its_predecessor(world):
    second = reissued(world, world.refused())
    first = world.get(second.predecessor_id)
    world.sandbox.fail("proxy_html", on="lookup", external_id=first.external_id, times=3)
    answer(world, second, True)
    world.pass_time(30)
    purposes = [attempt.purpose for attempt in world.attempts(second)]
    assert purposes == ["predecessor", "lookup"] * 4 + ["send"]
    assert world.payments(second) == 1


def test_a_look_up_that_has_gone_stale_is_made_again(world):
    first = world.refused()
    second = reissued(world, first)
    answer(world, second, True)
    commit(world, call(world, claim_one(world)))
    support = world.person("support")
    hold = pauses.pause(world.runtime, support, "main", "", reason="Maintenance")
    world.pass_time(3600)
    world.sandbox.plant("withdrawal", first.external_id)
    pauses.resume(world.runtime, support, hold.id, reason="Done")
    world.work()
    assert world.sends(second) == []

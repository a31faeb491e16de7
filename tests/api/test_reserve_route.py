import pytest

from console.domain.states import Action
from tests.support.api import OPERATIONS, fields_at_fault, problem

pytestmark = pytest.mark.usefixtures("both_engines")


@pytest.fixture
def reissue(world):
    return world.get(world.act_and_approve(Action.REISSUE, world.refused()).successor_id)


def answer(api, operation, **body):
    return api.post(f"{OPERATIONS}/{operation.id}/reserve", json=body)


def test_a_reissue_is_paid_once_and_only_after_its_reserve_is_confirmed(world, api, reissue):
    assert fields_at_fault(answer(api, reissue, reserved="false")) == ["reserved"]
    assert fields_at_fault(answer(api, reissue, reserved=True, reference="\x07")) == ["reference"]
    world.pass_time(60)
    assert world.sends(reissue) == []

    assert answer(api, reissue, reserved=True, reference="entry 7").json["reserve"] == "held"
    world.work()
    assert answer(api, reissue, reserved=True).json["state"] == "succeeded"
    problem(answer(api, reissue, reserved=False), 409, "reserve_confirmed")
    assert world.payments(reissue) == 1


def test_a_declined_reissue_is_cancelled_and_refuses_a_late_confirmation(world, api, reissue):
    for _ in range(2):
        assert answer(api, reissue, reserved=False).json["state"] == "cancelled"
    problem(answer(api, reissue, reserved=True), 409, "reserve_not_wanted")
    world.work()
    assert (world.payments(reissue), world.money_events(reissue)) == (0, ["reserve.requested"])

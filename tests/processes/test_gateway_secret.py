"""The steps of docs/deployment.md, and what happens without them."""

import pytest

from console.domain.states import Action
from console.operations import pauses

pytestmark = pytest.mark.usefixtures("both_profiles")


def test_a_planned_rotation_refuses_no_payment(world):
    world.paid()
    support, in_doubt = world.person("support"), world.submit()
    world.sandbox.fail("lost_reply")
    world.step()

    hold = pauses.pause(world.runtime, support, "main", "", reason="Rotating the secret.")
    secret = world.sandbox.rotate_secret()
    meanwhile = world.submit()
    world.pass_time(120)
    world.restart(gateway={"secret": secret})
    pauses.resume(world.runtime, support, hold.id, reason="Rotated.")
    world.pass_time(1800)

    for operation in (in_doubt, meanwhile):
        assert (world.payments(operation), world.money_events(operation)) == (
            1,
            ["reserve.captured"],
        )


def test_a_rotation_that_nobody_announced_releases_nothing_and_retry_pays_once(world):
    world.paid()
    in_doubt = world.submit()
    world.sandbox.fail("lost_reply")
    world.step()

    secret = world.sandbox.rotate_secret()
    turned_away = world.submit()
    world.pass_time(120)
    assert world.get(turned_away).state == "unknown"
    assert not world.money_events(in_doubt) + world.money_events(turned_away)

    world.restart(gateway={"secret": secret})
    world.act(Action.RETRY, turned_away)
    world.pass_time(1800)
    for operation in (in_doubt, turned_away):
        assert (world.payments(operation), world.money_events(operation)) == (
            1,
            ["reserve.captured"],
        )

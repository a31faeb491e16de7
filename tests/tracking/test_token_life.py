import pytest

from console.tracking.turns import Turn, take_turn
from tests.support.steps import claim_one

DAY_S = 86_400


def doubt_s_after_a_dead_worker(world):
    operation = world.submit()
    claim = claim_one(world)
    world.restart()
    world.clock.advance(world.rules.lease_s + 1)
    take_turn(world.store, world.gateway, Turn())
    return (world.get(operation).quiet_from - claim.lease_until).total_seconds()


@pytest.mark.parametrize(
    ("next_life_s", "later_s", "doubt_s"),
    [
        (600, DAY_S / 2, DAY_S),
        (600, DAY_S + 60, DAY_S),  # a send in its last moment is not yet sure to show
        (600, DAY_S + 3600, 600),
        (None, 3 * DAY_S, DAY_S),  # as far as anybody knows, the gateway still grants such tokens
    ],
)
def test_a_long_lived_token_counts_only_while_one_may_be_alive(
    make_world, next_life_s, later_s, doubt_s
):
    world = make_world("token")
    world.sandbox.settings.token_life_s = DAY_S
    world.paid()
    if next_life_s:
        world.sandbox.settings.token_life_s = next_life_s
        world.sandbox.expire_tokens()
        world.paid()
    world.clock.advance(later_s)
    assert doubt_s_after_a_dead_worker(world) == doubt_s

"""A return that the gateway has once shown is refunded, however look-ups go in the meantime."""

import pytest

from console.sandbox import faults


@pytest.mark.parametrize("hours", [6, 30])
@pytest.mark.parametrize("code", ["internal_error", "not_found"])
def test_it_is_refunded_at_the_first_poll_after_look_ups_recover(world, code, hours):
    paid = world.paid()
    world.sandbox.set_status("withdrawal", paid.external_id, "returned")
    for _ in range(2):  # the reviews, then the changes
        world.chore("sweep main withdrawal")
        world.clock.advance(1)
    world.sandbox.pick_faults(lambda call: faults.error(code))
    world.pass_time(hours * 3600)
    assert world.money_events(paid) == ["reserve.captured"]

    world.sandbox.pick_faults(lambda call: None)
    world.pass_time(1.25 * world.rules.poll_max_s)

    assert world.money_events(paid) == ["reserve.captured", "reserve.refunded"]

"""Ways in which a paid withdrawal can look absent."""

import pytest

from console.sandbox import faults
from tests.support.steps import wait_out_quiet_period

THREE_HOURS_S = 3 * 3600


def paid_unseen_and_cancelled(world, fault):
    operation = world.submit()
    world.sandbox.fail(fault)
    world.step()
    world.act_and_approve("cancel", operation)
    return operation


@pytest.fixture
def token_world(make_world):
    """The sandbox times a token by the test's clock, so it must outlast the jump."""
    world = make_world("token")
    world.sandbox.settings.token_life_s = 2 * THREE_HOURS_S
    return world


def jump(world, seconds):
    """Our clock moves, and the gateway's does not."""
    world.sandbox.settings.clock_skew_s -= seconds
    world.clock.advance(seconds)


@pytest.mark.usefixtures("both_profiles", "both_engines")
def test_a_stalled_search_proves_nothing(world):
    for _ in range(5):
        world.paid()
    wait_out_quiet_period(world)
    world.sandbox.stall_index()
    operation = paid_unseen_and_cancelled(world, faults.lost_reply())
    world.clock.advance(10)
    world.paid()
    world.pass_time(2 * world.rules.quiet_period_s)
    assert (world.payments(operation), world.money_events(operation)) == (1, [])
    assert world.get(operation).proof == "control_missing"
    world.sandbox.resume_index()
    world.pass_time(1.3 * world.rules.poll_max_s)
    assert world.money_events(operation) == ["reserve.captured"]


def test_the_control_is_the_newest_even_if_it_is_older_than_the_doubt(world):
    for _ in range(3):
        world.paid()
        world.clock.advance(10)
    world.sandbox.stall_index()
    world.paid()
    world.clock.advance(10)
    operation = paid_unseen_and_cancelled(world, faults.lost_reply())
    world.pass_time(2 * world.rules.quiet_period_s)
    assert (world.payments(operation), world.money_events(operation)) == (1, [])


def test_a_payment_that_was_only_accepted_is_a_control_too(make_world):
    world = make_world("token")
    world.paid()
    world.sandbox.stall_index()
    operation = paid_unseen_and_cancelled(world, faults.lost_reply())
    world.clock.advance(10)
    world.sandbox.settings.bare_202 = True
    world.paid()
    wait_out_quiet_period(world)
    assert (world.payments(operation), world.money_events(operation)) == (1, [])


def test_a_clock_that_jumps_ahead_does_not_skip_the_quiet_period(token_world):
    world = token_world
    world.paid()
    operation = paid_unseen_and_cancelled(world, faults.late_delivery(THREE_HOURS_S + 600))
    jump(world, THREE_HOURS_S)
    world.pass_time(60)
    assert (world.money_events(operation), world.get(operation).proof) == ([], "clocks_differ")
    world.pass_time(1800)
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


def test_nor_does_a_slow_clock_that_is_put_right(token_world):
    world = token_world
    world.sandbox.settings.clock_skew_s = THREE_HOURS_S
    world.paid()
    operation = paid_unseen_and_cancelled(world, faults.late_delivery(THREE_HOURS_S + 600))
    world.work()
    jump(world, THREE_HOURS_S)
    world.pass_time(1800)
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


def test_nor_is_an_outcome_recorded_before_the_gateways_clock_has_waited(token_world):
    world = token_world
    world.sandbox.fail(faults.late_delivery(THREE_HOURS_S + 600))
    operation = world.hand_over(paid=True)
    jump(world, THREE_HOURS_S)
    world.act_and_approve("record_outcome", operation, outcome="failed", evidence="Statement")
    world.pass_time(1800)
    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])


def test_once_the_clocks_agree_again_absence_is_proved(make_world):
    world = make_world("token")
    world.paid()
    operation = paid_unseen_and_cancelled(world, faults.lost_request())
    world.sandbox.settings.clock_skew_s = -THREE_HOURS_S
    wait_out_quiet_period(world)
    assert world.money_events(operation) == []
    world.sandbox.settings.clock_skew_s = 0
    world.pass_time(1.3 * world.rules.poll_max_s)
    assert world.money_events(operation) == ["reserve.released"]

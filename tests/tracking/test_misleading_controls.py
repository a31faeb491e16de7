"""A control must be as new at the gateway as it seems, or a stalled search passes for sound."""

import pytest

from console.domain.states import Action
from console.sandbox import faults
from tests.support.steps import wait_out_quiet_period

pytestmark = pytest.mark.parametrize("both_profiles", ["token"], indirect=True)


def paid_unseen(world):
    """In a search that has stalled, and with every reply lost."""
    operation = world.submit()
    world.sandbox.fail(faults.lost_reply(), external_id=operation.external_id, times=None)
    while world.get(operation).state == "sending":
        world.pass_time(10)
    return operation


def assert_a_cancel_releases_nothing(world, operation):
    world.act_and_approve(Action.CANCEL, operation)
    wait_out_quiet_period(world)
    assert world.payments(operation) == 1
    assert world.money_events(operation) == []


def test_a_payment_sent_while_our_clock_was_ahead_is_not_the_newest(world, both_profiles):
    world.sandbox.settings.clock_skew_s = -3 * 3600
    world.clock.advance(3 * 3600)
    world.paid()
    world.sandbox.settings.clock_skew_s = 0
    world.clock.advance(-3 * 3600 + 60)
    world.sandbox.stall_index()

    operation = paid_unseen(world)
    world.paid()

    assert_a_cancel_releases_nothing(world, operation)


def test_a_first_send_is_dated_by_the_gateway_while_our_clock_is_ahead(world, both_profiles):
    true_time = world.clock()
    world.sandbox.settings.clock_skew_s = -3 * 3600
    world.clock.advance(3 * 3600)
    world.sandbox.fail(faults.server_error(committed=False), times=None)

    operation = world.submit()
    world.work()

    assert abs((world.get(operation).first_sent_at - true_time).total_seconds()) < 60


def test_a_strangers_old_payment_is_not_the_newest(world, both_profiles):
    world.sandbox.plant("withdrawal", "wdr_sample_taken_id", pix_key="52998224725")
    world.sandbox.stall_index()
    operation = paid_unseen(world)
    world.paid()
    world.pass_time(1)

    world.sandbox.fail("lost_request", external_id="wdr_sample_taken_id", times=None)
    clash = world.submit(external_id="wdr_sample_taken_id")
    world.pass_time(60)
    assert world.get(clash).state == "conflict"

    assert_a_cancel_releases_nothing(world, operation)

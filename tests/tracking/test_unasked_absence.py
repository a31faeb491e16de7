"""Absence alone closes nothing: somebody must have cancelled, or the gateway refused."""

from tests.support.steps import wait_out_quiet_period


def test_what_nobody_gave_up_stays_unknown_where_a_proof_would_hold(world):
    world.paid()  # the control
    wanted, given_up = world.unknown(), world.unknown()
    world.act_and_approve("cancel", given_up)

    wait_out_quiet_period(world)

    assert world.get(given_up).closed_by == "absence"
    assert (world.check(wanted).state, world.money_events(wanted)) == ("unknown", [])

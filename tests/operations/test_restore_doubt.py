"""A restored operation that shows no attempt may still have been sent."""

from sqlalchemy import select

from console.domain.states import Action
from console.operations import pauses
from console.operations.restore import mark_restored
from console.store.tables.control import Hold
from tests.support.steps import wait_out_quiet_period


def test_a_cancel_does_not_release_what_a_forgotten_send_paid(world):
    operation, finance = world.submit(), world.person("finance1")
    forgotten = world.gateway.create(operation.kind, operation.body, operation.idempotency_key)
    world.wait_for(world.client.call(forgotten))
    world.sandbox.settings.lookup_lag_s = 120
    mark_restored(world.runtime, finance)
    (hold,) = world.rows(select(Hold))
    pauses.resume(world.runtime, finance, hold.id, reason="Checked.")

    world.act_and_approve(Action.CANCEL, operation)
    wait_out_quiet_period(world)

    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])

"""A restored operation that shows no attempt may still have been sent."""

from console.domain.states import Action
from console.operations.restore import mark_restored
from tests.support.steps import resume_after_restore, wait_out_quiet_period


def test_a_cancel_does_not_release_what_a_forgotten_send_paid(world):
    operation, finance = world.submit(), world.person("finance1")
    forgotten = world.gateway.create(operation.kind, operation.body, operation.idempotency_key)
    world.wait_for(world.client.call(forgotten))
    world.sandbox.settings.lookup_lag_s = 120
    mark_restored(world.runtime, finance)
    resume_after_restore(world)

    world.act_and_approve(Action.CANCEL, operation)
    wait_out_quiet_period(world)

    assert (world.payments(operation), world.money_events(operation)) == (1, ["reserve.captured"])

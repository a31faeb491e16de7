"""What must be true once faults have stopped and the workers have had time."""

from collections import Counter

from sqlalchemy import select

from console.domain.refusals import ALLOWED
from console.domain.states import CLOSED, Action, State, Urgency
from console.operations.actions import decide
from console.operations.decisions import decide_approval
from console.store.tables.approvals import ApprovalRequest
from console.store.tables.operations import OperationRow
from tests.simulator.tally import ensure

_RESERVE_WHEN_CLOSED = {State.SUCCEEDED: ["captured"], State.RETURNED: ["refunded"]}


def judge_ending(world):
    with world.store.read() as reading:
        operations = reading.scalars(select(OperationRow).order_by(OperationRow.id)).all()
        ensure(len(operations) == len(world.platform.orders), "an operation was lost")
        for operation in operations:
            order = world.platform.by_id[operation.id]
            about = f"{operation.external_id} is {operation.state} ({operation.cause})"
            ensure(order.state == operation.state, "the feed missed a change", about)
            if operation.state in CLOSED:
                _judge_closed(operation, order, about)
            else:
                _judge_open(world, reading, operation, about)
            _count(world, operation)
    _judge_money(world)


def _judge_closed(operation, order, about):
    if order.kind == "withdrawal":
        allowed = _RESERVE_WHEN_CLOSED.get(operation.state, ["released", "none"])
        ensure(order.reserve in allowed, f"closed with its reserve {order.reserve}", about)


def _judge_open(world, reading, operation, about):
    is_due = operation.urgency != Urgency.WHEN_OVERDUE or operation.deadline <= reading.now
    ensure(operation.urgency is not None and is_due, "open, but not in the queue", about)
    is_stalled = operation.state is State.SENDING and not operation.cancel.is_open
    ensure(not is_stalled, "still waiting to be sent", about)
    ensure(_has_way_out(world, reading, operation), "in the queue with nothing allowed", about)


def _has_way_out(world, reading, operation):
    runtime, team = world.runtime, world.operators.team
    if operation.open_approval_id:
        request = reading.get_one(ApprovalRequest, operation.open_approval_id)
        return any(decide_approval(reading, runtime, actor, request) == ALLOWED for actor in team)
    return any(
        decide(reading, runtime, team[-1], action, operation) == ALLOWED
        for action in Action
        if action is not Action.CHECK
    )


def _judge_money(world):
    """Each wallet has changed by what the gateway moved, apart from what is still in the queue."""
    expected = Counter()
    for entry in world.sandbox.ledger.entries:
        order = world.platform.orders[entry.kind, entry.external_id]
        comes_in = (entry.kind == "deposit") == (entry.type == "payment")
        if order.state in CLOSED:
            expected[order.customer] += entry.amount_minor if comes_in else -entry.amount_minor
    for order in world.platform.orders.values():
        if order.state not in CLOSED:
            sign = order.credited - (order.reserve in ("held", "captured"))
            expected[order.customer] += sign * order.amount_minor
    for order in world.platform.orders.values():
        ours, theirs = world.platform.wallets.change[order.customer], expected[order.customer]
        if ours != theirs:
            ids = [
                o.external_id
                for o in world.platform.orders.values()
                if o.customer == order.customer
            ]
            about = f"the wallet moved {ours}, the gateway {theirs}, over {' '.join(ids)}"
            ensure(False, "money was not conserved", about)


def _count(world, operation):
    tally, is_closed = world.tally, operation.state in CLOSED
    tally.endings[
        f"{operation.state} by {operation.closed_by}" if is_closed else f"open: {operation.state}"
    ] += 1
    if not world.plan.hostile and (operation.kind, operation.external_id) in world.troubled:
        exists = world.sandbox.objects(operation.kind, operation.external_id)
        why = "the gateway has it" if exists else "no send got through"
        tally.troubled["closed" if is_closed else f"{operation.state}: {why}"] += 1

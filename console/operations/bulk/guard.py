"""The guard for one item: that of the single action, and one rule more for a reissue."""

from sqlalchemy import bindparam, exists, or_, select

from console.domain.actors import Actor
from console.domain.guards import judge, refusal_to_carry_out
from console.domain.refusals import Refusal, refusal
from console.domain.states import Action, Kind
from console.domain.text import N_
from console.runtime import Runtime
from console.store.tables.operations import OperationRow
from console.store.terms import customer_keys
from console.store.transaction import Reading
from console.tracking.holds import situation_at

_WITHDREW_AGAIN = refusal(
    "withdrew_again", N_("The customer has asked for another withdrawal since.")
)
# Built once: building it for each item would take longer than running it.
_LATER_WITHDRAWAL = select(
    exists().where(
        OperationRow.customer_key.in_(bindparam("customer", expanding=True)),
        OperationRow.kind == Kind.WITHDRAWAL,
        OperationRow.id != bindparam("own_id"),
        OperationRow.created_at > bindparam("asked_at"),
        or_(
            OperationRow.first_sent_at.is_(None), OperationRow.first_sent_at > bindparam("asked_at")
        ),
    )
)


def refusal_of_item(
    reading: Reading,
    runtime: Runtime,
    actor: Actor,
    action: Action,
    operation: OperationRow,
    approval_id: str | None = None,
) -> Refusal | None:
    situation = situation_at(reading, runtime, operation.gateway)
    if approval_id and operation.open_approval_id == approval_id:
        return refusal_to_carry_out(action, operation, situation)
    decision = judge(action, operation, actor, situation)
    if isinstance(decision, Refusal):
        return decision
    if action is Action.REISSUE and _withdrew_again(reading, operation):
        return _WITHDREW_AGAIN
    return None


def _withdrew_again(reading: Reading, operation: OperationRow) -> bool:
    """Whatever became of the later one, it and not this one is what the customer now wants."""
    if operation.kind is not Kind.WITHDRAWAL or operation.customer_key is None:
        return False
    # A hand-over was asked for when it was first sent, which is before we heard of it.
    asked_at = min(operation.created_at, operation.first_sent_at or operation.created_at)
    customer = customer_keys(reading, operation)
    values = {"customer": customer, "own_id": operation.id, "asked_at": asked_at}
    return bool(reading.scalar(_LATER_WITHDRAWAL, values))

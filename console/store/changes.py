"""The only way that an operation changes state: with its history row and its events."""

from console.domain.actors import WORKER, By
from console.domain.history import Happening
from console.domain.masking import mask_text
from console.domain.reserves import LEDGER_CORRECTION, Reserve, entries_for
from console.domain.states import CLOSED, ClosedBy, Origin, State, check_transition
from console.store.tables.history import Change, Event
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction


def note(
    tx: Transaction,
    operation: OperationRow,
    happening: Happening,
    by: By = WORKER,
    cause: str | None = None,
) -> None:
    """Add a row to the history, and so outdate every form that is on somebody's screen."""
    operation.version += 1
    tx.append(
        Change,
        operation_id=operation.id,
        version=operation.version,
        at=tx.now,
        happening=happening,
        state=operation.state,
        cause=cause,
        actor=by.actor,
        approval_id=by.approval_id,
        remark=mask_text(by.remark, operation.personal_values) if by.remark else None,
    )


def move(
    tx: Transaction,
    operation: OperationRow,
    state: State,
    cause: str | None,
    by: By = WORKER,
    *,
    closed_by: ClosedBy | None = None,
) -> None:
    check_transition(operation.state, state)
    if (state in CLOSED) != (closed_by is not None):
        raise ValueError("a closed state, and no other, must say what it rests on")
    operation.state, operation.cause, operation.closed_by = state, cause, closed_by
    operation.changed_at = tx.now
    operation.send_at = operation.send_due_at = None
    operation.polls = operation.failures = 0
    note(tx, operation, Happening.MOVED, by, cause)
    announce(tx, operation)


def announce(tx: Transaction, operation: OperationRow) -> None:
    """Tell the platform of the state, and of what it means for the customer's money."""
    outcome = operation.state
    entries = (
        entries_for(
            operation.kind,
            operation.reserve,
            outcome,
            previous=operation.last_outcome,
            corrected=operation.corrected,
        )
        # The platform still owns a watched operation, and keeps its own books for it.
        if outcome in CLOSED and operation.origin is not Origin.WATCHED
        else ()
    )
    if outcome in CLOSED:
        operation.last_outcome = outcome
    if entries:
        if operation.reserve is Reserve.HELD:
            operation.reserve_settled_at, operation.reserve_settled_as = tx.now, entries[0].reserve
        operation.reserve = entries[-1].reserve
        operation.corrected |= entries[-1].event == LEDGER_CORRECTION
    emit(tx, operation, f"operation.{outcome}")
    for entry in entries:
        emit(tx, operation, entry.event, entry.reserve)


def hold_reserve(tx: Transaction, operation: OperationRow) -> None:
    operation.reserve = Reserve.HELD
    operation.reserve_held_at = operation.reserve_held_at or tx.now


def emit(
    tx: Transaction, operation: OperationRow, event_type: str, reserve: Reserve | None = None
) -> None:
    tx.append(
        Event,
        sequence=tx.next_in(Event.sequence),
        id=tx.new_id("evt"),
        type=event_type,
        created_at=tx.now,
        operation_id=operation.id,
        state=operation.state,
        reserve=reserve or operation.reserve,
        gateway_status=operation.gateway_status,
        successor_id=operation.successor_id,
        open_approval_id=operation.open_approval_id,
        gateway_object=operation.gateway_object,
        problem=operation.problem,
    )

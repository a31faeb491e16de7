"""What follows from any change to an operation: its cancel, its request and its schedule."""

from console.approvals.requests import close_request
from console.domain.actors import By
from console.domain.causes import Cause
from console.domain.guards import refusal_by_state, refusal_of_outcome
from console.domain.history import Happening, RequestStatus
from console.domain.refusals import Refusal, refusal
from console.domain.rules import Rules
from console.domain.states import CLOSED, Action, CancelState, ClosedBy, State
from console.domain.text import N_
from console.store.changes import move, note
from console.store.tables.approvals import ApprovalRequest, Subject
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.doubt import may_exist
from console.tracking.schedule import look_now, reschedule

STATE_CHANGED = refusal("state_changed", N_("Its state changed after the request was made."))


def advance(tx: Transaction, operation: OperationRow, rules: Rules) -> None:
    if operation.cancel is CancelState.APPROVED:
        _advance_cancel(tx, operation)
    for request_id in filter(None, (operation.open_approval_id, operation.recording_id)):
        request = tx.get_one(ApprovalRequest, request_id)
        if why := _refusal_of(tx, operation, rules, request):
            void_request(tx, operation, request, why.code)
    reschedule(operation, rules, tx.now)


def stop_sending(tx: Transaction, operation: OperationRow, cause: str | None) -> None:
    """No more automatic sends. Look-ups go on."""
    if operation.acknowledged_at:
        move(tx, operation, State.PENDING, None)
    else:
        move(tx, operation, State.UNKNOWN, cause)
    look_now(tx, operation)


def cancel_is_too_late(tx: Transaction, operation: OperationRow, cause: str | None = None) -> None:
    operation.cancel, operation.cancel_at = CancelState.TOO_LATE, None
    note(tx, operation, Happening.CANCEL_TOO_LATE, cause=cause)


def _advance_cancel(tx: Transaction, operation: OperationRow) -> None:
    state = operation.state
    if state in (State.SUCCEEDED, State.RETURNED):
        cancel_is_too_late(tx, operation)
    elif state in CLOSED or state is State.CONFLICT:
        operation.cancel = CancelState.NONE
    elif operation.lease_until is not None:
        return  # it waits for the call in flight
    elif not may_exist(operation):
        cause = operation.cause if operation.cause == Cause.RESERVE_DECLINED else None
        move(tx, operation, State.CANCELLED, cause, closed_by=ClosedBy.NEVER_SENT)
        operation.cancel, operation.look_at = CancelState.NONE, None
    elif state is State.SENDING:
        stop_sending(tx, operation, operation.cause)


def void_request(
    tx: Transaction, operation: OperationRow, request: ApprovalRequest, code: str
) -> None:
    # A bulk request outlives any one of its items.
    if request.subject is Subject.OPERATION:
        close_request(tx, request, RequestStatus.VOID, void_code=code)
    detach_request(tx, operation, request.id, RequestStatus.VOID)


def _refusal_of(
    tx: Transaction, operation: OperationRow, rules: Rules, request: ApprovalRequest
) -> Refusal | None:
    action = Action(request.action)
    why = refusal_by_state(action, operation, rules, tx.now)
    if why or action is not Action.RECORD_OUTCOME:
        return why
    # The approvers judged the evidence against the operation as it stood.
    is_news = operation.latest_evidence not in request.details["seen"]
    if operation.state != request.details["state"] or is_news:
        return STATE_CHANGED
    return refusal_of_outcome(operation, State(request.details["outcome"]))


def detach_request(
    tx: Transaction,
    operation: OperationRow,
    request_id: str,
    status: RequestStatus,
    actor: str | None = None,
) -> None:
    """The request will not be carried out on this operation. If it was a cancel, sends resume."""
    operation.open_approval_id = operation.recording_id = None
    if operation.cancel is CancelState.ASKED:
        operation.cancel = CancelState.NONE
    note(tx, operation, Happening.REQUEST_ENDED, By(actor, request_id), status)

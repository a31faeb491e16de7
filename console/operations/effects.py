"""What each action does once it is allowed and approved, alone or in a bulk run."""

from collections.abc import Mapping

from sqlalchemy import select

from console.domain.actors import By
from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.history import Happening, RequestStatus
from console.domain.reserves import RESERVE_REQUESTED
from console.domain.rules import Rules
from console.domain.states import CancelState, Kind, Origin, State
from console.gateway import Gateway
from console.runtime import Runtime
from console.store.changes import emit, move, note
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.creation import draft, register
from console.tracking.progress import advance, detach_request
from console.tracking.schedule import look_now, poll_later, start_sending

_ID_PREFIX = {Kind.DEPOSIT: "dep", Kind.WITHDRAWAL: "wdr"}


def check(tx: Transaction, operation: OperationRow, rules: Rules, *, owed: int = 1) -> None:
    look_now(tx, operation, owed=owed)
    advance(tx, operation, rules)


def retry(tx: Transaction, operation: OperationRow, rules: Rules, by: By) -> None:
    move(tx, operation, State.SENDING, operation.cause, by)
    operation.look_before_send, operation.cleared_at, operation.look_at = True, None, None
    start_sending(tx, operation, attempts=1)
    poll_later(tx, operation, rules)  # in case the send is held
    advance(tx, operation, rules)


def stop_for_cancel(tx: Transaction, operation: OperationRow, rules: Rules, by: By) -> None:
    """Sends stop as soon as a cancel is asked for."""
    operation.cancel, operation.open_approval_id = CancelState.ASKED, by.approval_id
    note(tx, operation, Happening.CANCEL_ASKED, by)
    advance(tx, operation, rules)


def cancel(tx: Transaction, operation: OperationRow, rules: Rules, by: By) -> None:
    operation.cancel, operation.cancel_at = CancelState.APPROVED, tx.now
    operation.open_approval_id = None
    operation.polls = operation.failures = 0
    note(tx, operation, Happening.CANCEL_APPROVED, by)
    if operation.gateway_id is None:
        look_now(tx, operation)
    advance(tx, operation, rules)


def successor_body(
    tx: Transaction, gateway: Gateway, operation: OperationRow, changes: Mapping[str, str]
) -> bytes:
    if operation.body is None:
        raise RuntimeError(f"{operation.id} passed the guard to reissue without a body")
    external_id = f"{_ID_PREFIX[operation.kind]}_{tx.new_uuid()}"
    return gateway.reissue_body(operation.kind, operation.body, external_id, changes)


def reissue(
    tx: Transaction, runtime: Runtime, operation: OperationRow, body: bytes, by: By
) -> OperationRow:
    """The first one's reserve went back to the customer, so a withdrawal waits for its own."""
    gateway = runtime.gateways[operation.gateway]
    needs_reserve = operation.kind is Kind.WITHDRAWAL
    successor = draft(
        tx,
        gateway,
        operation.kind,
        gateway.read_payment(operation.kind, body),
        origin=Origin.REISSUED,
        state=State.AWAITING_RESERVE if needs_reserve else State.SENDING,
        deadline=after(tx.now, runtime.settings.deadline_s),
        shared_id=False,
    )
    successor.body, successor.body_is_exact = body, True
    successor.predecessor_id, successor.hurried = operation.id, operation.hurried
    successor.cause = Cause.RESERVE_NEEDED if needs_reserve else None
    register(tx, successor, by)
    if needs_reserve:
        emit(tx, successor, RESERVE_REQUESTED)
    else:
        start_sending(tx, successor, gateway.rules.max_attempts)
    advance(tx, successor, gateway.rules)

    operation.successor_id, operation.open_approval_id = successor.id, None
    note(tx, operation, Happening.REISSUED, by)
    return successor


def record_outcome(tx: Transaction, operation: OperationRow, rules: Rules, by: By) -> None:
    """The worker records it after a fresh look-up, unless that speaks against it."""
    operation.open_approval_id, operation.recording_id = None, by.approval_id
    operation.polls = operation.failures = 0
    note(tx, operation, Happening.OUTCOME_APPROVED, by)
    look_now(tx, operation)
    advance(tx, operation, rules)


def let_go(
    tx: Transaction, runtime: Runtime, request_id: str, status: RequestStatus, actor: str | None
) -> None:
    """The request will not be carried out, so whatever waited for it goes on as before."""
    waiting = select(OperationRow).where(OperationRow.open_approval_id == request_id)
    for operation in tx.scalars(waiting.order_by(OperationRow.id)).all():
        detach_request(tx, operation, request_id, status, actor)
        if gateway := runtime.gateways.get(operation.gateway):
            advance(tx, operation, gateway.rules)

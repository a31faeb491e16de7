"""When the worker next has something to do for an operation, and where it stands in the queue."""

from datetime import UTC, datetime

from console.domain.absence import quiet_at, state_if_absent
from console.domain.backoff import poll_wait_s
from console.domain.clock import after
from console.domain.rules import Rules
from console.domain.states import CLOSED, CancelState, ClosedBy, Kind, State, Urgency
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction

# Work is claimed oldest first, so this is the front of the line.
FIRST_IN_LINE = datetime(2000, 1, 1, tzinfo=UTC)

_URGENCY = {
    State.CONFLICT: Urgency.CONFLICT,
    State.UNKNOWN: Urgency.UNKNOWN,
    State.UNDER_REVIEW: Urgency.UNDER_REVIEW,
}


def start_sending(tx: Transaction, operation: OperationRow, attempts: int) -> None:
    operation.sends_left = attempts
    operation.send_at = max(tx.now, operation.not_before or tx.now)


def look_now(tx: Transaction, operation: OperationRow, *, owed: int = 0) -> None:
    """`owed` answered look-ups follow even if it is closed, in case the first one lags."""
    operation.look_at = min(tx.now, operation.look_at or tx.now)
    if owed:
        operation.looks_owed, operation.polls = max(owed, operation.looks_owed), 0


def poll_later(
    tx: Transaction, operation: OperationRow, rules: Rules, retry_after_s: float | None = None
) -> None:
    """Unless somebody has asked for a look-up meanwhile."""
    if operation.look_at or not _is_followed(operation, rules, tx.now):
        return
    at_rest = operation.state in CLOSED and not _awaits_news(operation)
    wait_s = poll_wait_s(rules, operation.polls, tx.random, closed=at_rest)
    operation.polls += 1
    operation.look_at = after(tx.now, wait_s)
    quiet = quiet_at(operation, rules)
    if quiet and state_if_absent(operation) and tx.now < quiet:
        operation.look_at = min(operation.look_at, quiet)
    if retry_after_s:
        operation.look_at = max(operation.look_at, after(tx.now, retry_after_s))


def _awaits_news(operation: OperationRow) -> bool:
    return bool(operation.looks_owed or operation.sighting)


def _is_followed(operation: OperationRow, rules: Rules, now: datetime) -> bool:
    if _awaits_news(operation):
        return True
    if operation.state in (State.SENDING, State.AWAITING_RESERVE):
        return operation.doubt_key_id is not None
    if operation.state not in CLOSED:
        return True
    if operation.state is State.SUCCEEDED and operation.gateway_state is State.RETURNED:
        return True  # the refund waits for the end of a restore's hold
    unconfirmed = operation.closed_by is ClosedBy.ABSENCE or (
        operation.closed_by is ClosedBy.RECORD and operation.gateway_state not in CLOSED
    )
    return unconfirmed and now < rules.key_expires_at(
        operation.first_sent_at or operation.created_at
    )


def cancel_due_at(operation: OperationRow, rules: Rules) -> datetime | None:
    ready = operation.cancel is CancelState.APPROVED and operation.gateway_id
    return operation.cancel_at if ready and not (rules.observe or operation.recording_id) else None


def reschedule(operation: OperationRow, rules: Rules, now: datetime) -> None:
    """Derive the indexed columns. Follows every change."""
    send_at = check_at = None
    if operation.lease_until is None:
        if operation.state is State.SENDING and not operation.cancel.is_open:
            send_at = operation.send_at
        check_at = min(
            filter(None, (operation.look_at, cancel_due_at(operation, rules))), default=None
        )
    if send_at and send_at <= now and (operation.hurried or operation.cleared_at):
        send_at = FIRST_IN_LINE
    if check_at and check_at <= now and operation.hurried:
        check_at = FIRST_IN_LINE
    operation.send_due_at, operation.check_due_at = send_at, check_at
    operation.urgency = _urgency(operation, rules)


def _urgency(operation: OperationRow, rules: Rules) -> Urgency | None:
    waits_for_payer = (
        operation.kind is Kind.DEPOSIT
        and operation.state is State.PENDING
        and operation.gateway_status in rules.known_statuses
        and operation.cause is None
        and not operation.cancel.is_open
    )
    if operation.state in CLOSED or waits_for_payer:
        return None
    return _URGENCY.get(operation.state, Urgency.WHEN_OVERDUE)

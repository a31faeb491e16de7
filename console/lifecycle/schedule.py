"""When the worker next has something to do for an operation, and where it stands in the queue."""

from datetime import UTC, datetime

from console.domain.backoff import poll_wait_s
from console.domain.clock import after
from console.domain.rules import Rules
from console.domain.states import CLOSED, CancelState, ClosedBy, Kind, State, Urgency
from console.lifecycle.absence import quiet_at, state_if_absent
from console.lifecycle.operation import Operation
from console.lifecycle.step import Step

# Work is claimed oldest first, so this is the front of the line.
FIRST_IN_LINE = datetime(2000, 1, 1, tzinfo=UTC)

_URGENCY = {
    State.CONFLICT: Urgency.CONFLICT,
    State.UNKNOWN: Urgency.UNKNOWN,
    State.UNDER_REVIEW: Urgency.UNDER_REVIEW,
}


def start_sending(step: Step, attempts: int) -> None:
    schedule = step.operation.schedule
    schedule.sends_left = attempts
    schedule.send_at = max(step.now, schedule.not_before or step.now)


def stop_sending(step: Step, cause: str | None) -> None:
    """No more automatic sends. Look-ups go on."""
    if step.operation.seen.acknowledged_at:
        step.move(State.PENDING, None)
    else:
        step.move(State.UNKNOWN, cause)
    look_now(step)


def look_now(step: Step, *, owed: int = 0) -> None:
    """`owed` answered look-ups follow even if it is closed, in case the first one lags."""
    schedule = step.operation.schedule
    schedule.look_at = min(step.now, schedule.look_at or step.now)
    if owed:
        schedule.looks_owed, schedule.polls = max(owed, schedule.looks_owed), 0


def poll_later(step: Step, retry_after_s: float | None = None) -> None:
    """Unless somebody has asked for a look-up meanwhile."""
    operation, schedule, now = step.operation, step.operation.schedule, step.now
    if schedule.look_at or not _is_followed(operation, step.rules, now):
        return
    at_rest = operation.state in CLOSED and not _awaits_news(operation)
    look_at = after(
        now, poll_wait_s(step.rules, schedule.polls, step.context.random, closed=at_rest)
    )
    quiet = quiet_at(operation, step.rules)
    if quiet and state_if_absent(operation) and now < quiet:
        look_at = min(look_at, quiet)
    schedule.look_at = max(look_at, after(now, retry_after_s or 0))
    schedule.polls += 1


def _awaits_news(operation: Operation) -> bool:
    return bool(operation.schedule.looks_owed or operation.seen.sighting)


def _is_followed(operation: Operation, rules: Rules, now: datetime) -> bool:
    if _awaits_news(operation):
        return True
    if operation.state in (State.SENDING, State.AWAITING_RESERVE):
        return operation.doubt.key_id is not None
    if operation.state not in CLOSED:
        return True
    if operation.state is State.SUCCEEDED and operation.seen.gateway_state is State.RETURNED:
        return True  # the refund waits for the end of a restore's hold
    unconfirmed = operation.closed_by is ClosedBy.ABSENCE or (
        operation.closed_by is ClosedBy.RECORD and operation.seen.gateway_state not in CLOSED
    )
    return unconfirmed and now < rules.key_expires_at(
        operation.doubt.first_sent_at or operation.created_at
    )


def cancel_due_at(operation: Operation, rules: Rules) -> datetime | None:
    ready = operation.cancel.state is CancelState.APPROVED and operation.seen.gateway_id
    return operation.cancel.at if ready and not (rules.observe or operation.recording_id) else None


def reschedule(operation: Operation, rules: Rules, now: datetime) -> None:
    schedule = operation.schedule
    send_at = check_at = None
    if operation.lease.until is None:
        if operation.state is State.SENDING and not operation.cancel.state.is_open:
            send_at = schedule.send_at
        check_at = min(
            filter(None, (schedule.look_at, cancel_due_at(operation, rules))), default=None
        )
    if send_at and send_at <= now and (schedule.urgent or schedule.prechecked_at):
        send_at = FIRST_IN_LINE
    if check_at and check_at <= now and schedule.urgent:
        check_at = FIRST_IN_LINE
    schedule.send_due_at, schedule.check_due_at = send_at, check_at
    schedule.urgency = _urgency(operation, rules)


def _urgency(operation: Operation, rules: Rules) -> Urgency | None:
    waits_for_payer = (
        operation.kind is Kind.DEPOSIT
        and operation.state is State.PENDING
        and operation.seen.gateway_status in rules.known_statuses
        and operation.cause is None
        and not operation.cancel.state.is_open
    )
    if operation.state in CLOSED or waits_for_payer:
        return None
    return _URGENCY.get(operation.state, Urgency.WHEN_OVERDUE)

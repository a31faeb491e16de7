"""A cancel, from its approval to its end. At the gateway, only the gateway's word ends it."""

from http import HTTPStatus

from console.domain.actors import By
from console.domain.backoff import resend_wait_s
from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.history import Happening, Purpose
from console.domain.keys import cancel_key_in_round
from console.domain.replies import Reply, Verdict
from console.domain.states import CLOSED, CancelState, ClosedBy, State
from console.lifecycle.following import follow, remember_reply
from console.lifecycle.inputs import PlannedCall
from console.lifecycle.schedule import look_now, poll_later, stop_sending
from console.lifecycle.step import Step

_WORTH_REPEATING = (Verdict.NOT_SENT, Verdict.RATE_LIMITED, Verdict.INCONCLUSIVE)


def approve_cancel(step: Step, by: By) -> None:
    operation = step.operation
    operation.cancel.state, operation.cancel.at = CancelState.APPROVED, step.now
    operation.open_approval_id = None
    operation.schedule.polls = operation.schedule.failures = 0
    step.record(Happening.CANCEL_APPROVED, by)
    if operation.seen.gateway_id is None:
        look_now(step)


def advance_cancel(step: Step) -> None:
    """Follows every change: an approved cancel goes as far as it can without a call."""
    operation, cancel, state = step.operation, step.operation.cancel, step.operation.state
    if cancel.state is not CancelState.APPROVED:
        return
    if state in (State.SUCCEEDED, State.RETURNED):
        _too_late(step)
    elif state in CLOSED or state is State.CONFLICT:
        cancel.state = CancelState.NONE
    elif operation.lease.until is not None:
        return  # it waits for the call in flight
    elif not operation.may_exist:
        cause = operation.cause if operation.cause == Cause.RESERVE_DECLINED else None
        step.move(State.CANCELLED, cause, closed_by=ClosedBy.NEVER_SENT)
        cancel.state, operation.schedule.look_at = CancelState.NONE, None
    elif state is State.SENDING:
        stop_sending(step, operation.cause)


def plan_cancel(step: Step) -> list[PlannedCall]:
    operation = step.operation
    operation.cancel.at = None
    key = cancel_key_in_round(operation.request.cancel_key, operation.cancel.refusals)
    step.index(key)
    about = operation.id, operation.external_id, operation.seen.gateway_id
    return [PlannedCall(Purpose.CANCEL, *about, key=key)]


def settle_cancel(step: Step, reply: Reply) -> None:
    """Where it ends without an answer, the next look-up that finds it open starts it again."""
    cancel, schedule = step.operation.cancel, step.operation.schedule
    remember_reply(step, reply)
    schedule.failures += 1
    if reply.verdict is Verdict.ACKNOWLEDGED:
        schedule.look_at = None
        follow(step, reply.objects)
    elif reply.verdict in _WORTH_REPEATING and schedule.failures < step.rules.max_attempts:
        wait_s = resend_wait_s(
            step.rules, schedule.failures, reply.retry_after_s, step.context.random
        )
        cancel.at = after(step.now, wait_s)
    elif reply.verdict in (Verdict.REFUSED, Verdict.KEY_REUSED):
        cancel.refusals += 1
        too_late = reply.verdict is Verdict.REFUSED and reply.status != HTTPStatus.NOT_FOUND
        if too_late and cancel.state is CancelState.APPROVED:
            _too_late(step, reply.cause)
            look_now(step)
    poll_later(step)


def _too_late(step: Step, cause: str | None = None) -> None:
    step.operation.cancel.state, step.operation.cancel.at = CancelState.TOO_LATE, None
    step.record(Happening.CANCEL_TOO_LATE, cause=cause)

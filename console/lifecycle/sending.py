"""The check before a send, and what its reply means. A refusal answers one attempt only."""

from collections.abc import Sequence
from datetime import datetime

from console.domain.backoff import resend_wait_s
from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.history import Purpose
from console.domain.replies import Reply, Verdict
from console.domain.rules import Rules
from console.domain.states import GIVEN_BACK, ClosedBy, KeyState, Proof, State
from console.lifecycle.absence import (
    account_may_differ,
    add_doubt,
    is_clean_list,
    judge_controls,
    restart_quiet_period,
)
from console.lifecycle.effects import PredecessorSighted
from console.lifecycle.evidence import is_live, mismatch
from console.lifecycle.following import acknowledge, follow, objects_of, remember_reply
from console.lifecycle.guards import refusal_to_send
from console.lifecycle.inputs import Control, PlannedCall, Result
from console.lifecycle.observing import control_calls, look_up
from console.lifecycle.operation import Operation
from console.lifecycle.schedule import look_now, poll_later, stop_sending
from console.lifecycle.step import Step

# The send normally follows at once; after a longer hold, what was seen is no longer fresh.
_FRESH_S = 60


def reason_not_to_send(step: Step) -> str | None:
    if step.operation.seen.acknowledged_at:
        return "acknowledged"
    if refusal := refusal_to_send(step.operation, step.rules, step.now):
        return refusal.code
    is_live = any(earlier.state not in GIVEN_BACK for earlier in step.context.predecessors)
    return Cause.PREDECESSOR_LIVE if is_live else None


def needs_precheck(operation: Operation, rules: Rules, now: datetime) -> bool:
    schedule = operation.schedule
    fresh_until = schedule.prechecked_at and after(schedule.prechecked_at, rules.lease_s + _FRESH_S)
    if fresh_until and now <= fresh_until and schedule.prechecked_key_id == rules.key_id:
        return False
    return bool(
        schedule.look_before_send
        or operation.predecessor_id
        or account_may_differ(operation, rules)
    )


def plan_precheck(step: Step, controls: Sequence[Control]) -> list[PlannedCall]:
    operation = step.operation
    operation.schedule.prechecked_at = None
    calls = [look_up(earlier, Purpose.PREDECESSOR) for earlier in step.context.predecessors]
    if account_may_differ(operation, step.rules):
        calls += [look_up(operation), *control_calls(operation, controls)]
    elif operation.schedule.look_before_send:
        calls.append(look_up(operation))
    return calls


def settle_precheck(step: Step, result: Result) -> None:
    operation, schedule = step.operation, step.operation.schedule
    predecessor_is_live = _sight_predecessors(step, result)
    for _call, reply in result.of(Purpose.LOOKUP):
        if found := objects_of(reply, operation.external_id):
            follow(step, found)
    needed = result.of(Purpose.PREDECESSOR) + result.of(Purpose.CONTROL)
    unclear = [reply for _call, reply in needed if not is_clean_list(reply)]

    if operation.state is not State.SENDING:
        poll_later(step)
    elif predecessor_is_live:
        stop_sending(step, Cause.PREDECESSOR_LIVE)
    elif unclear:
        _precheck_later(step, unclear[0])
    elif account_may_differ(operation, step.rules) and judge_controls(result) is not Proof.PROVED:
        stop_sending(step, Cause.ACCOUNT_UNPROVED)
    else:
        schedule.prechecked_at = result.claim.claimed_at
        schedule.prechecked_key_id = step.rules.key_id


def _sight_predecessors(step: Step, result: Result) -> bool:
    any_live = False
    for call, reply in result.of(Purpose.PREDECESSOR):
        found = objects_of(reply, call.external_id)
        if any(map(is_live, found)):
            step.effects.append(PredecessorSighted(call.about_id, found))
            any_live = True
    return any_live


def _precheck_later(step: Step, reply: Reply) -> None:
    operation, schedule = step.operation, step.operation.schedule
    schedule.failures += 1
    operation.cause = reply.cause or Cause.UNREADABLE_REPLY
    if schedule.failures >= step.rules.max_attempts:
        stop_sending(step, operation.cause)
    else:
        wait_s = resend_wait_s(
            step.rules, schedule.failures, reply.retry_after_s, step.context.random
        )
        schedule.send_at = after(step.now, wait_s)


def plan_send(step: Step) -> list[PlannedCall]:
    operation, schedule = step.operation, step.operation.schedule
    operation.doubt.first_sent_at = operation.doubt.first_sent_at or step.now
    schedule.sends_left -= 1
    schedule.send_at = schedule.prechecked_at = None
    schedule.look_before_send = schedule.urgent = False
    key = operation.request.idempotency_key
    return [PlannedCall(Purpose.SEND, operation.id, operation.external_id, None, key=key)]


def settle_send(step: Step, reply: Reply) -> None:
    operation = step.operation
    take_reply(step, reply)
    if reply.doubtful:
        add_doubt(operation, step.rules.key_id, step.now)

    if reply.verdict.acknowledges:
        _acknowledged(step, reply)
    elif reply.verdict is Verdict.REFUSED and not operation.may_exist:
        step.move(State.REFUSED, reply.cause, closed_by=ClosedBy.REFUSAL)
    elif reply.verdict in (Verdict.REFUSED, Verdict.KEY_REUSED, Verdict.UNAUTHORIZED):
        stop_sending(step, reply.cause)
    else:
        send_later(step, reply)
    poll_later(step)


def take_reply(step: Step, reply: Reply) -> None:
    """What any reply to a send leaves behind, ours or the platform's."""
    remember_reply(step, reply)
    doubt = step.operation.doubt
    # After these two, the key can never create the payment.
    if reply.verdict is Verdict.KEY_REUSED:
        doubt.key_state = KeyState.REUSED
    elif reply.verdict is Verdict.REFUSED:
        doubt.key_state, doubt.refusal_code = KeyState.REFUSED, reply.cause
        doubt.refusal_is_correctable = reply.correctable


def send_later(step: Step, reply: Reply) -> None:
    """With no attempt left it is looked up first, and is unknown only if that does not find it."""
    operation, schedule = step.operation, step.operation.schedule
    operation.cause = reply.cause
    schedule.failures += 1
    if reply.retry_after_s is not None:
        schedule.not_before = after(step.now, reply.retry_after_s)
    if schedule.sends_left > 0:
        wait_s = resend_wait_s(
            step.rules, schedule.failures, reply.retry_after_s, step.context.random
        )
        schedule.send_at = after(step.now, wait_s)
    else:
        look_now(step)


def _acknowledged(step: Step, reply: Reply) -> None:
    operation = step.operation
    found = reply.objects[0] if reply.objects else None
    operation.schedule.look_at = None
    clashes = reply.verdict is Verdict.DUPLICATE and found and mismatch(operation, found)
    if clashes and not operation.may_exist:
        operation.doubt.refusal_code = reply.cause  # the id is another's; ours was never created
    # A duplicate's object is only compared; its status is looked up.
    if found and (reply.verdict is Verdict.ACKNOWLEDGED or clashes):
        follow(step, [found])
        if reply.replayed:
            look_now(step, owed=1)  # a replay shows the object as it first was
    else:
        acknowledge(step, step.rules.key_id, found)
    if reply.verdict is Verdict.ACCEPTED:
        restart_quiet_period(operation, step.now)  # queued at the gateway, perhaps not yet visible
    if operation.state is State.SENDING:
        stop_sending(step, None)

"""Look-ups: finding an operation, following it, proving it absent, recording its outcome."""

from collections.abc import Sequence

from console.domain.actors import By
from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.history import Purpose
from console.domain.replies import Reply, Verdict
from console.domain.states import CancelState, ClosedBy, Proof, State
from console.lifecycle.absence import (
    is_clean_list,
    is_proof_due,
    judge_absence,
    quiet_at,
    state_if_absent,
)
from console.lifecycle.cancelling import advance_cancel
from console.lifecycle.following import follow, objects_of
from console.lifecycle.inputs import Control, PlannedCall, Result
from console.lifecycle.operation import Operation
from console.lifecycle.requests import void_outdated_outcome
from console.lifecycle.schedule import look_now, poll_later, stop_sending
from console.lifecycle.step import Step

# One blip must not let a mistaken outcome through; an API that is gone must not block a true one.
_TRIES_BEFORE_RECORDING = 3


def look_up(
    about: Operation, purpose: Purpose = Purpose.LOOKUP, *, fetch: bool = False
) -> PlannedCall:
    return PlannedCall(purpose, about.id, about.external_id, about.seen.gateway_id, fetch)


def control_calls(operation: Operation, controls: Sequence[Control]) -> list[PlannedCall]:
    if not controls:
        return []
    control = controls[operation.lease.claim % len(controls)]
    return [PlannedCall(Purpose.CONTROL, control.id, control.external_id, control.gateway_id)]


def plan_lookup(step: Step, controls: Sequence[Control]) -> list[PlannedCall]:
    operation = step.operation
    operation.schedule.look_at = None
    # The list also shows a second object, so the fetch is only for when the list shows none.
    if operation.seen.gateway_id and operation.schedule.list_missed:
        return [look_up(operation, fetch=True)]
    calls = [look_up(operation)]
    if is_proof_due(operation, step.rules, step.now):
        calls += control_calls(operation, controls)
    return calls


def settle_lookup(step: Step, result: Result) -> None:
    operation, schedule, seen = step.operation, step.operation.schedule, step.operation.seen
    ((_call, reply),) = result.of(Purpose.LOOKUP)
    if reply.verdict in (Verdict.LISTED, Verdict.ACKNOWLEDGED, Verdict.REFUSED):
        schedule.looks_owed = max(0, schedule.looks_owed - 1)
    found = objects_of(reply, operation.external_id)
    if found:
        follow(step, found)
        if seen.sighted_at and result.claim.claimed_at >= after(
            seen.sighted_at, step.rules.quiet_period_s
        ):
            seen.sighting = seen.sighted_at = None  # no look-up lags for this long
        if operation.cancel.state is CancelState.APPROVED and operation.cancel.at is None:
            operation.cancel.at, schedule.failures = step.now, 0
    else:
        _close_if_absent(step, result, reply)
    was_fetch = schedule.list_missed
    if operation.state is State.PENDING and (
        found or (was_fetch and reply.verdict is Verdict.REFUSED)
    ):
        operation.cause = reply.cause  # set while the gateway no longer shows it
    schedule.list_missed = bool(seen.gateway_id) and not found and not was_fetch
    if schedule.list_missed and is_clean_list(reply):
        look_now(step)

    if operation.state is State.SENDING and schedule.sends_left == 0:
        stop_sending(step, operation.cause)
        schedule.look_at = None  # the look-up that stopping asks for has just been made
    if operation.recording_id and operation.recording_id == result.claim.recording_id:
        _record_outcome(step, reply)
    poll_later(step, reply.retry_after_s)


def _close_if_absent(step: Step, result: Result, reply: Reply) -> None:
    operation, doubt = step.operation, step.operation.doubt
    state = state_if_absent(operation)
    if state is None or step.context.is_restored:
        return
    proof = judge_absence(operation, step.rules, result, reply)
    quiet = quiet_at(operation, step.rules)
    if proof is Proof.TOO_EARLY and quiet and quiet <= step.now:
        look_now(step)  # the wait ended while this one was under way
    elif proof is not Proof.TOO_EARLY and doubt.proof in (None, Proof.TOO_EARLY):
        operation.schedule.polls = 0  # the first real try: if it fails, the next comes soon
    doubt.proof = proof
    if proof is Proof.PROVED:
        cause = doubt.refusal_code or operation.cause
        kept = cause if state is State.REFUSED or cause == Cause.RESERVE_DECLINED else None
        step.move(state, kept, closed_by=ClosedBy.ABSENCE)


def _record_outcome(step: Step, reply: Reply) -> None:
    operation, schedule, seen = step.operation, step.operation.schedule, step.operation.seen
    if schedule.list_missed:
        look_now(step)  # fetch it first, so that the outcome meets the gateway's answer
        return
    if reply.verdict not in (Verdict.LISTED, Verdict.ACKNOWLEDGED):
        schedule.failures += 1
        if schedule.failures < _TRIES_BEFORE_RECORDING:
            return
    advance_cancel(step)
    void_outdated_outcome(step)
    request = step.open_request
    if request is None or request.outcome is None:
        return
    operation.recording_id = None
    is_pair = operation.cause == Cause.TWO_OBJECTS
    seen.evidence_settled = seen.evidence_seen if is_pair else seen.latest_evidence
    by = By(request.requester, request.id, request.evidence)
    step.move(request.outcome, None, by, closed_by=ClosedBy.RECORD)

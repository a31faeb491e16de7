"""Looking an operation up: finding it, proving it absent, or clearing a recorded outcome."""

from console.domain.absence import is_clean_list, judge_absence, quiet_at, state_if_absent
from console.domain.actors import By
from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.history import Purpose
from console.domain.replies import Reply, Verdict
from console.domain.rules import Rules
from console.domain.states import CancelState, ClosedBy, Proof, State
from console.gateway import Gateway
from console.store.changes import move
from console.store.tables.approvals import ApprovalRequest
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.calls import Call, Result
from console.tracking.clearance import look_up_call
from console.tracking.controls import control_calls, control_in
from console.tracking.follow import follow, objects_of
from console.tracking.holds import is_restored
from console.tracking.progress import advance, stop_sending
from console.tracking.schedule import look_now, poll_later

# One blip must not let a mistaken outcome through; an API that is gone must not block a true one.
_TRIES_BEFORE_RECORDING = 3


def lookup_calls(tx: Transaction, gateway: Gateway, operation: OperationRow) -> list[Call]:
    # The list also shows a second object, so the fetch is only for when the list shows none.
    if operation.gateway_id and operation.list_missed:
        request = gateway.fetch(operation.kind, operation.gateway_id)
        return [
            Call(Purpose.LOOKUP, request, operation.id, operation.external_id, operation.gateway_id)
        ]
    calls = [look_up_call(gateway, operation)]
    quiet = quiet_at(operation, gateway.rules)
    if state_if_absent(operation) and (quiet is None or quiet <= tx.now):
        calls += control_calls(tx, gateway, operation)
    return calls


def settle_lookup(tx: Transaction, operation: OperationRow, rules: Rules, result: Result) -> None:
    ((_call, reply),) = result.of(Purpose.LOOKUP)
    if reply.verdict in (Verdict.LISTED, Verdict.ACKNOWLEDGED, Verdict.REFUSED):
        operation.looks_owed = max(0, operation.looks_owed - 1)
    found = objects_of(reply, operation.external_id)
    if found:
        follow(tx, operation, rules, found)
        sighted_at = operation.sighted_at
        if sighted_at and result.claim.claimed_at >= after(sighted_at, rules.quiet_period_s):
            operation.sighting = operation.sighted_at = None  # no look-up lags for this long
        if operation.cancel is CancelState.APPROVED and operation.cancel_at is None:
            operation.cancel_at, operation.failures = tx.now, 0
    else:
        _close_if_absent(tx, operation, rules, result, reply)
    was_fetch = operation.list_missed
    if operation.state is State.PENDING and (
        found or (was_fetch and reply.verdict is Verdict.REFUSED)
    ):
        operation.cause = reply.cause  # set while the gateway no longer shows it
    operation.list_missed = bool(operation.gateway_id) and not found and not was_fetch
    if operation.list_missed and is_clean_list(reply):
        look_now(tx, operation)

    if operation.state is State.SENDING and operation.sends_left == 0:
        stop_sending(tx, operation, operation.cause)
        operation.look_at = None  # this was that look-up
    if operation.recording_id and operation.recording_id == result.claim.recording_id:
        _record_outcome(tx, operation, rules, reply)
    poll_later(tx, operation, rules, reply.retry_after_s)


def _close_if_absent(
    tx: Transaction, operation: OperationRow, rules: Rules, result: Result, reply: Reply
) -> None:
    state = state_if_absent(operation)
    if state is None or is_restored(tx):
        return
    begun_at = result.claim.claimed_at
    proof = judge_absence(operation, rules, begun_at, reply, control_in(result))
    quiet = quiet_at(operation, rules)
    if proof is Proof.TOO_EARLY and quiet and quiet <= tx.now:
        look_now(tx, operation)  # the wait ended while this one was under way
    elif proof is not Proof.TOO_EARLY and operation.proof in (None, Proof.TOO_EARLY):
        operation.polls = 0  # the first real try: if it fails, the next comes soon
    operation.proof = proof
    if proof is Proof.PROVED:
        cause = operation.refusal_code or operation.cause
        kept = cause if state is State.REFUSED or cause == Cause.RESERVE_DECLINED else None
        move(tx, operation, state, kept, closed_by=ClosedBy.ABSENCE)


def _record_outcome(tx: Transaction, operation: OperationRow, rules: Rules, reply: Reply) -> None:
    if operation.list_missed:
        look_now(tx, operation)  # fetch it first, so that the outcome meets the gateway's answer
        return
    if reply.verdict not in (Verdict.LISTED, Verdict.ACKNOWLEDGED):
        operation.failures += 1
        if operation.failures < _TRIES_BEFORE_RECORDING:
            return
    advance(tx, operation, rules)  # voids it, if the look-up has changed the picture
    if operation.recording_id is None:
        return
    request = tx.get_one(ApprovalRequest, operation.recording_id)
    operation.recording_id = None
    # Going back to an earlier status is news; a look-up that shows half of a known pair is not.
    is_pair = operation.cause == Cause.TWO_OBJECTS
    operation.evidence_settled = operation.evidence_seen if is_pair else operation.latest_evidence
    by = By(request.requester, request.id, request.details["evidence"])
    move(tx, operation, State(request.details["outcome"]), None, by, closed_by=ClosedBy.RECORD)

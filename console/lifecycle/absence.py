"""Doubt, and how a reserve in doubt can be given back without the gateway's word."""

from datetime import datetime

from console.domain.clock import after
from console.domain.history import Purpose
from console.domain.replies import Reply, Verdict
from console.domain.rules import Rules
from console.domain.states import CancelState, KeyState, Proof, State
from console.lifecycle.inputs import Result
from console.lifecycle.operation import Operation


def add_doubt(operation: Operation, key_id: str, until: datetime) -> None:
    """A send under `key_id` may have had an effect, and may have been leaving until `until`."""
    operation.doubt.key_id = operation.doubt.key_id or key_id
    restart_quiet_period(operation, until)


def restart_quiet_period(operation: Operation, start: datetime) -> None:
    doubt = operation.doubt
    doubt.quiet_from, doubt.proof = max(start, doubt.quiet_from or start), None


def quiet_at(operation: Operation, rules: Rules) -> datetime | None:
    """When nothing that we sent can still be on its way."""
    quiet_from = operation.doubt.quiet_from
    return quiet_from and after(quiet_from, rules.quiet_period_s)


def state_if_absent(operation: Operation) -> State | None:
    """What a proof would close the operation as. None where nobody has asked to close it."""
    if operation.state is not State.UNKNOWN or operation.seen.acknowledged_at:
        return None
    if operation.cancel.state is CancelState.APPROVED:
        return State.CANCELLED
    return State.REFUSED if operation.doubt.key_state is KeyState.REFUSED else None


def is_proof_due(operation: Operation, rules: Rules, now: datetime) -> bool:
    return state_if_absent(operation) is not None and (quiet_at(operation, rules) or now) <= now


def account_may_differ(operation: Operation, rules: Rules) -> bool:
    return operation.doubt.key_id not in (None, rules.key_id)


def is_clean_list(reply: Reply) -> bool:
    return reply.verdict is Verdict.LISTED and reply.complete


def judge_controls(result: Result) -> Proof:
    for call, reply in result.of(Purpose.CONTROL):
        # The gateway's own id too: another account may well use the same external_id.
        wanted = (call.external_id, call.gateway_id)
        found = reply.verdict is Verdict.LISTED and any(
            (seen.external_id, seen.id) == wanted for seen in reply.objects
        )
        return Proof.PROVED if found else Proof.CONTROL_MISSING
    return Proof.NO_CONTROL


def judge_absence(operation: Operation, rules: Rules, result: Result, lookup: Reply) -> Proof:
    if operation.seen.acknowledged_at:
        return Proof.ACKNOWLEDGED
    if operation.state is not State.UNKNOWN:
        return Proof.SEND_POSSIBLE
    quiet = quiet_at(operation, rules)
    if quiet and result.claim.claimed_at < quiet:
        return Proof.TOO_EARLY
    if not is_clean_list(lookup) or lookup.objects:
        return Proof.LOOKUP_UNCLEAR
    return judge_controls(result)

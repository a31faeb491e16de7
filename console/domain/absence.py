"""Proof of absence: how a reserve in doubt can be given back without the gateway's word."""

from datetime import datetime
from enum import StrEnum

from console.domain.clock import after
from console.domain.facts import Facts
from console.domain.replies import Reply, Verdict
from console.domain.rules import Rules
from console.domain.states import CancelState, KeyState, Proof, State


class Control(StrEnum):
    """How the look-up of another operation, which the gateway is known to have, went."""

    NONE = "none"
    MISSING = "missing"
    FOUND = "found"


def quiet_at(operation: Facts, rules: Rules) -> datetime | None:
    """When nothing that we sent can still be on its way."""
    return operation.quiet_from and after(operation.quiet_from, rules.quiet_period_s)


def state_if_absent(operation: Facts) -> State | None:
    """What a proof would close the operation as. None where nobody has asked to close it."""
    if operation.state is not State.UNKNOWN or operation.acknowledged_at:
        return None
    if operation.cancel is CancelState.APPROVED:
        return State.CANCELLED
    return State.REFUSED if operation.key_state is KeyState.REFUSED else None


def account_may_differ(operation: Facts, rules: Rules) -> bool:
    return operation.doubt_key_id not in (None, rules.key_id)


def is_clean_list(reply: Reply) -> bool:
    return reply.verdict is Verdict.LISTED and reply.complete


def judge_control(reply: Reply, external_id: str, gateway_id: str) -> Control:
    # The gateway's own id too: another account may well use the same external_id.
    found = reply.verdict is Verdict.LISTED and any(
        (seen.external_id, seen.id) == (external_id, gateway_id) for seen in reply.objects
    )
    return Control.FOUND if found else Control.MISSING


def judge_absence(
    operation: Facts, rules: Rules, begun_at: datetime, lookup: Reply, control: Control
) -> Proof:
    if operation.acknowledged_at:
        return Proof.ACKNOWLEDGED
    if operation.state is not State.UNKNOWN:
        return Proof.SEND_POSSIBLE
    quiet = quiet_at(operation, rules)
    if quiet and begun_at < quiet:
        return Proof.TOO_EARLY
    if not is_clean_list(lookup) or lookup.objects:
        return Proof.LOOKUP_UNCLEAR
    if control is Control.NONE:
        return Proof.NO_CONTROL
    return Proof.PROVED if control is Control.FOUND else Proof.CONTROL_MISSING

"""Whether an action is safe now. Pages, bulk runs, approvals and the worker all ask here."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from console.domain.absence import quiet_at
from console.domain.actors import Actor, Role
from console.domain.facts import Facts
from console.domain.refusals import ALLOWED, NEEDS_SUPPORT, Decision, Refusal, refusal, role_refusal
from console.domain.rules import Rules
from console.domain.states import CLOSED, GIVEN_BACK, UNPAID, Action, KeyState, Origin, State
from console.domain.text import N_


@dataclass(frozen=True, slots=True)
class Situation:
    now: datetime
    rules: Rules | None  # None when the gateway has left the configuration
    restored: bool  # nobody has resumed since the database was restored
    approving_roles: frozenset[Role]


def judge(action: Action, operation: Facts, actor: Actor, situation: Situation) -> Decision:
    """May this person start this action?"""
    return (
        refusal_by_role(action, actor, situation)
        or refusal_to_carry_out(action, operation, situation)
        or _refusal_by_other_request(action, operation)
        or ALLOWED
    )


def refusal_by_role(action: Action, actor: Actor, situation: Situation) -> Refusal | None:
    if action is Action.RECORD_RESERVE:
        if not actor.roles & situation.approving_roles:
            return role_refusal(N_("Only an approver can record a reserve."))
    elif action is not Action.CHECK and not actor.may_act:
        return NEEDS_SUPPORT
    return None


def refusal_by_state(
    action: Action, operation: Facts, rules: Rules, now: datetime
) -> Refusal | None:
    """Refusals that lie in the operation itself. One of these voids an open request."""
    return _BY_STATE[action](operation, rules, now)


def refusal_to_carry_out(action: Action, operation: Facts, situation: Situation) -> Refusal | None:
    """Asked again when a request has been approved, whoever made it."""
    if situation.rules is None:
        return GATEWAY_MISSING
    if action is Action.CHECK:
        return None
    if by_state := refusal_by_state(action, operation, situation.rules, situation.now):
        return by_state
    if situation.rules.observe:
        return OBSERVING
    if situation.restored and action is not Action.RECORD_RESERVE:
        return refusal(
            "restored", N_("The database was restored from a backup. Finance must resume first.")
        )
    return None


def refusal_of_outcome(operation: Facts, outcome: State) -> Refusal | None:
    never_created = operation.refusal_code and operation.doubt_key_id is None
    if never_created and operation.state is State.CONFLICT and operation.last_outcome is None:
        return None  # what the gateway reports is another payment that has its external_id
    said = operation.gateway_state
    if said in CLOSED and said is not outcome and not {said, outcome} <= UNPAID:
        return refusal(
            "contradicts_gateway",
            N_("The gateway reports another final outcome. Ask it to correct its record first."),
        )
    return None


def _refusal_by_other_request(action: Action, operation: Facts) -> Refusal | None:
    if action in (Action.CHECK, Action.RECORD_RESERVE):
        return None
    if operation.recording_id:
        return refusal("recording", N_("An approved outcome is being checked against the gateway."))
    if action is Action.CANCEL and operation.cancel.is_open:
        return refusal("cancel_open", N_("A cancel is already under way."))
    if operation.open_approval_id:
        return refusal("request_open", N_("Another request for it is waiting for approval."))
    return None


GATEWAY_MISSING = refusal("gateway_missing", N_("This gateway is no longer in the configuration."))
OBSERVING = refusal(
    "observe_mode", N_("This gateway is in observe mode: the console only reads from it.")
)
_CLOSED = refusal("closed", N_("It is already closed."))
_IN_CONFLICT = refusal(
    "conflict", N_("The gateway contradicts our record. Record the outcome to settle it.")
)
_NO_BODY = refusal("no_body", N_("The console does not hold the original request."))
_UNFUNDED = refusal("unfunded", N_("It has not been sent: it is waiting for its reserve."))


def _retry(operation: Facts, rules: Rules, now: datetime) -> Refusal | None:
    if operation.state in CLOSED:
        return _CLOSED
    if operation.state is State.CONFLICT:
        return _IN_CONFLICT
    if operation.state is State.AWAITING_RESERVE:
        return _UNFUNDED
    if operation.state is State.SENDING:
        return refusal("sending", N_("It is already being sent."))
    if operation.state is not State.UNKNOWN or operation.acknowledged_at:
        return refusal("acknowledged", N_("The gateway already has it; there is nothing to send."))
    if operation.cancel.is_open:
        return refusal("cancel_open", N_("A cancel is under way, so nothing is sent."))
    return refusal_to_send(operation, rules, now)


def refusal_to_send(operation: Facts, rules: Rules, now: datetime) -> Refusal | None:
    """Why the stored bytes and key must not go out. The worker asks before every send."""
    if operation.key_state is KeyState.REUSED:
        return refusal("key_reused", N_("The gateway has seen this key with another request."))
    if operation.key_state is KeyState.REFUSED:
        return refusal(
            "key_refused", N_("This key holds a refusal, which the gateway would only repeat.")
        )
    if operation.body is None:
        return _NO_BODY
    if not operation.body_is_exact:
        return refusal(
            "bytes_lost",
            N_("It was handed over without its exact bytes, so the key would not match."),
        )
    if operation.first_sent_at and now >= rules.sends_end_at(operation.first_sent_at):
        return refusal(
            "key_expired",
            N_("The key has expired: the gateway may have forgotten it, and would pay again."),
        )
    if operation.reserve_unconfirmed:
        return refusal(
            "reserve_unconfirmed",
            N_("Since the restore, the platform has not confirmed that it holds the reserve."),
        )
    return None


def _cancel(operation: Facts, rules: Rules, now: datetime) -> Refusal | None:
    if operation.state in CLOSED:
        return _CLOSED
    return _IN_CONFLICT if operation.state is State.CONFLICT else None


def _reissue(operation: Facts, rules: Rules, now: datetime) -> Refusal | None:
    if operation.state is State.SUCCEEDED:
        return refusal("paid", N_("It was paid. A reissue would pay it twice."))
    if operation.state not in GIVEN_BACK:
        return refusal("still_open", N_("It may still be paid, so a reissue could pay it twice."))
    if operation.successor_id:
        return refusal("reissued", N_("It has been reissued already."))
    if operation.origin is Origin.WATCHED:
        return refusal("watched", N_("The platform has not handed it over."))
    if operation.body is None:
        return _NO_BODY
    if operation.refusal_code in rules.blocked_codes:
        return refusal("blocked", N_("The gateway blocks this customer or destination."))
    if operation.refusal_code in rules.uncorrectable_codes or not operation.refusal_is_correctable:
        return refusal(
            "uncorrectable",
            N_(
                "The fault is in the amount or the destination, which a reissue cannot change. "
                "The customer must ask anew."
            ),
        )
    return None


def _record_outcome(operation: Facts, rules: Rules, now: datetime) -> Refusal | None:
    if operation.state in CLOSED:
        return _CLOSED
    if operation.state is State.AWAITING_RESERVE:
        return _UNFUNDED
    if operation.state is State.SENDING:
        return refusal("sending", N_("A send is due or in flight."))
    quiet = quiet_at(operation, rules)
    if quiet and now < quiet:
        return refusal(
            "quiet_period", N_("A request may still be on its way to the gateway."), quiet
        )
    return None


def _record_reserve(operation: Facts, rules: Rules, now: datetime) -> Refusal | None:
    waiting = operation.state is State.AWAITING_RESERVE or operation.reserve_unconfirmed
    if not waiting or operation.state in CLOSED:
        return refusal("no_reserve_needed", N_("It is not waiting for a reserve."))
    return None


_BY_STATE: dict[Action, Callable[[Facts, Rules, datetime], Refusal | None]] = {
    Action.RETRY: _retry,
    Action.CANCEL: _cancel,
    Action.REISSUE: _reissue,
    Action.RECORD_OUTCOME: _record_outcome,
    Action.RECORD_RESERVE: _record_reserve,
}

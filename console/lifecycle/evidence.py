"""What the objects that a gateway shows mean for our record."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from console.domain.causes import Cause
from console.domain.replies import GatewayObject
from console.domain.search_terms import normalize
from console.domain.states import CLOSED, GIVEN_BACK, ClosedBy, State
from console.lifecycle.operation import Operation


@dataclass(frozen=True, slots=True)
class Unchanged:
    stale: bool = False  # older than what we have, so not even worth showing


@dataclass(frozen=True, slots=True)
class Follow:
    state: State


@dataclass(frozen=True, slots=True)
class Conflict:
    cause: Cause


Finding = Unchanged | Follow | Conflict


def is_live(found: GatewayObject) -> bool:
    """It has paid, or still may."""
    return found.state not in GIVEN_BACK


def weightiest(objects: Sequence[GatewayObject]) -> GatewayObject:
    """Of two objects for one id, the one that a decision about money must not overlook."""
    return max(objects, key=lambda found: (found.state is State.SUCCEEDED, is_live(found)))


def fingerprint(operation: Operation, objects: Sequence[GatewayObject]) -> str:
    """Equal for sightings that say the same about the money."""
    said = sorted(
        f"{found.id} {found.status} {found.amount_minor} {found.paid_amount_minor} "
        f"{mismatch(operation, found)}"
        for found in objects
    )
    return hashlib.sha256("\n".join(said).encode()).hexdigest()[:12]


def mismatch(operation: Operation, found: GatewayObject) -> Cause | None:
    if found.external_id != operation.external_id:
        return Cause.EXTERNAL_ID_MISMATCH
    if operation.seen.gateway_id not in (None, found.id):
        return Cause.TWO_OBJECTS
    if found.amount_minor != operation.amount_minor:
        return Cause.AMOUNT_MISMATCH
    # Until it is paid, a gateway may report that nothing has been.
    unpaid = found.paid_amount_minor == 0 and found.state is not State.SUCCEEDED
    if found.paid_amount_minor not in (None, operation.amount_minor) and not unpaid:
        return Cause.AMOUNT_MISMATCH
    if {found.currency, found.paid_currency or found.currency} != {operation.currency}:
        return Cause.CURRENCY_MISMATCH
    ours, theirs = operation.request.destination, found.destination
    if ours and theirs and ours != theirs and normalize(ours) != normalize(theirs):
        return Cause.DESTINATION_MISMATCH
    return None


def weigh(operation: Operation, objects: Sequence[GatewayObject]) -> Finding:
    """Compare the gateway's objects for this operation, at least one, with our record."""
    if len({found.id for found in objects}) > 1:
        return Conflict(Cause.TWO_OBJECTS)
    found = weightiest(objects)
    if cause := mismatch(operation, found):
        return Conflict(cause)
    if _is_stale(operation, found):
        return Unchanged(stale=True)
    if operation.state in (found.state, State.CONFLICT):
        return Unchanged()
    if operation.state is State.AWAITING_RESERVE:
        return Conflict(Cause.FOUND_AFTER_CLOSE)
    if operation.state not in CLOSED:
        return Follow(found.state)
    return _weigh_against_closed(operation, found)


def _is_stale(operation: Operation, found: GatewayObject) -> bool:
    ours, theirs = operation.seen.gateway_version, found.version
    if operation.seen.gateway_state is State.RETURNED and found.state is State.SUCCEEDED:
        # Whatever came back had succeeded first; only a newer version says otherwise.
        return ours is None or theirs is None or theirs <= ours
    if found.state in CLOSED:
        return False
    if operation.seen.gateway_state in CLOSED:
        return True
    return ours is not None and theirs is not None and theirs < ours


def _weigh_against_closed(operation: Operation, found: GatewayObject) -> Finding:
    if operation.state is State.SUCCEEDED:
        if found.state is State.RETURNED:
            return Follow(State.RETURNED)
        return Conflict(Cause.OUTCOME_CHANGED) if found.state in CLOSED else Unchanged()
    if operation.closed_by is ClosedBy.GATEWAY:
        return Conflict(Cause.OUTCOME_CHANGED)
    return Conflict(Cause.FOUND_AFTER_CLOSE) if is_live(found) else Unchanged()

"""Bringing our record into line with what the gateway shows."""

from collections.abc import Sequence

from console.domain.causes import Cause
from console.domain.evidence import (
    Conflict,
    Follow,
    Unchanged,
    fingerprint,
    is_live,
    weigh,
    weightiest,
)
from console.domain.history import Happening
from console.domain.replies import GatewayObject, Reply
from console.domain.reserves import Reserve
from console.domain.rules import Rules
from console.domain.states import CLOSED, GIVEN_BACK, ClosedBy, State
from console.store.changes import hold_reserve, move, note
from console.store.tables.operations import OperationRow
from console.store.terms import index
from console.store.transaction import Transaction
from console.tracking.doubt import acknowledge
from console.tracking.holds import is_restored
from console.tracking.progress import advance
from console.tracking.schedule import look_now

_EVIDENCE_KEPT = 20


def objects_of(reply: Reply, external_id: str) -> list[GatewayObject]:
    """A listed object with another external_id is neither a find nor a mismatch."""
    return [found for found in reply.objects if found.external_id == external_id]


def follow(
    tx: Transaction, operation: OperationRow, rules: Rules, objects: Sequence[GatewayObject]
) -> None:
    """Act on objects that a call under the operation's own, current claim brought back."""
    found = weightiest(objects)
    finding = weigh(operation, objects)
    acknowledge(tx, operation, rules.key_id, found)
    sighting = fingerprint(operation, objects)
    if sighting == operation.sighting:
        operation.sighting = operation.sighted_at = None
    if finding == Unchanged(stale=True) or _is_old_news(operation, found, sighting):
        return
    is_new = _remember(tx, operation, objects, sighting)
    unfunded = operation.reserve is Reserve.NONE and operation.state not in CLOSED
    if operation.reserve_unconfirmed and unfunded:
        hold_reserve(tx, operation)  # it was sent, so the restore has forgotten its funding

    if isinstance(finding, Follow) and not (finding.state in GIVEN_BACK and is_restored(tx)):
        cause = Cause.REVIEW if finding.state is State.UNDER_REVIEW else None
        closed_by = ClosedBy.GATEWAY if finding.state in CLOSED else None
        move(tx, operation, finding.state, cause, closed_by=closed_by)
    elif isinstance(finding, Conflict) and _is_unsettled(operation, sighting):
        move(tx, operation, State.CONFLICT, finding.cause)
    elif is_new:
        note(tx, operation, Happening.EVIDENCE, cause=found.status)


def notice(
    tx: Transaction, operation: OperationRow, rules: Rules, objects: Sequence[GatewayObject]
) -> None:
    """Take note of an acknowledgement from outside the current claim, perhaps without an object.

    It came late, or from the sweep, so it moves no money: it rules out absence, and brings on a
    look-up, which does the moving.
    """
    if objects and fingerprint(operation, objects) == operation.latest_evidence:
        return
    contradicted = operation.state in GIVEN_BACK and operation.acknowledged_at is None
    acknowledge(tx, operation, rules.key_id, weightiest(objects) if objects else None)
    if contradicted and (not objects or any(map(is_live, objects))):
        move(tx, operation, State.CONFLICT, Cause.FOUND_AFTER_CLOSE)
    if objects:
        operation.sighting, operation.sighted_at = fingerprint(operation, objects), tx.now
    look_now(tx, operation, owed=1)
    advance(tx, operation, rules)


def _is_old_news(operation: OperationRow, found: GatewayObject, sighting: str) -> bool:
    """A lagging look-up repeats what we have since moved on from."""
    ours, theirs = operation.gateway_version, found.version
    is_older = ours is not None and theirs is not None and theirs < ours
    return is_older and sighting in operation.evidence_seen.split()


def _is_unsettled(operation: OperationRow, sighting: str) -> bool:
    return (
        operation.state is not State.CONFLICT and sighting not in operation.evidence_settled.split()
    )


def _remember(
    tx: Transaction, operation: OperationRow, objects: Sequence[GatewayObject], sighting: str
) -> bool:
    """Keep what the gateway shows. Says whether it is news."""
    is_new = sighting != operation.latest_evidence
    if is_new:
        earlier = [seen for seen in operation.evidence_seen.split() if seen != sighting]
        operation.evidence_seen = " ".join([*earlier[-_EVIDENCE_KEPT:], sighting])
    found = weightiest(objects)
    # Half of a pair must not hide the other half, which may be the one that was paid.
    is_half = operation.cause == Cause.TWO_OBJECTS and len(objects) == 1
    if found.external_id != operation.external_id or (is_half and not _pays(found)):
        return is_new
    operation.gateway_status, operation.gateway_state = found.status, found.state
    operation.gateway_version = found.version
    if operation.erased_at is None:
        operation.gateway_object = found.raw
    if found.end_to_end_id and found.end_to_end_id != operation.end_to_end_id:
        operation.end_to_end_id = found.end_to_end_id
        index(tx, operation.id, found.end_to_end_id)
    if is_new:
        for other in objects:
            if other.id != operation.gateway_id:
                index(tx, operation.id, other.id)
    return is_new


def _pays(found: GatewayObject) -> bool:
    return found.state is State.SUCCEEDED

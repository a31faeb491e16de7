"""Bringing our record into line with what the gateway shows."""

from collections.abc import Sequence

from console.domain.causes import Cause
from console.domain.history import Happening
from console.domain.replies import GatewayObject, Reply
from console.domain.reserves import Reserve
from console.domain.states import CLOSED, GIVEN_BACK, ClosedBy, State
from console.lifecycle.evidence import (
    Conflict,
    Follow,
    Unchanged,
    fingerprint,
    is_live,
    mismatch,
    weigh,
    weightiest,
)
from console.lifecycle.schedule import look_now
from console.lifecycle.step import Step

_EVIDENCE_KEPT = 20


def objects_of(reply: Reply, external_id: str) -> list[GatewayObject]:
    """A listed object with another external_id is neither a find nor a mismatch."""
    return [found for found in reply.objects if found.external_id == external_id]


def remember_reply(step: Step, reply: Reply) -> None:
    seen = step.operation.seen
    seen.trace_id = reply.trace_id or seen.trace_id
    if reply.is_problem:
        seen.problem = reply.body


def acknowledge(step: Step, key_id: str, found: GatewayObject | None = None) -> None:
    operation, seen = step.operation, step.operation.seen
    if seen.acknowledged_at is None:
        seen.acknowledged_at = step.now
        # Sent under one key id and seen under another, it shows that both are one account.
        # Another payment that merely has the same external_id shows nothing of the kind.
        is_ours = found is None or mismatch(operation, found) is None
        seen.acknowledged_key_id = (is_ours and operation.doubt.key_id) or key_id
        operation.doubt.proof = None
    if found and found.external_id == operation.external_id and seen.gateway_id is None:
        seen.gateway_id = found.id
        step.index(found.id)


def follow(step: Step, objects: Sequence[GatewayObject]) -> None:
    """Act on objects that a call under the operation's own, current claim brought back."""
    operation, seen = step.operation, step.operation.seen
    found = weightiest(objects)
    finding = weigh(operation, objects)
    acknowledge(step, step.rules.key_id, found)
    sighting = fingerprint(operation, objects)
    if sighting == seen.sighting:
        seen.sighting = seen.sighted_at = None
    ours, theirs = seen.gateway_version, found.version
    is_older = ours is not None and theirs is not None and theirs < ours
    if finding == Unchanged(stale=True) or (is_older and sighting in seen.evidence_seen.split()):
        return
    is_new = _remember(step, objects, sighting)
    unfunded = operation.money.reserve is Reserve.NONE and operation.state not in CLOSED
    if operation.money.reserve_unconfirmed and unfunded:
        step.hold_reserve()  # it was sent, so the restore has forgotten its funding

    is_unsettled = (
        operation.state is not State.CONFLICT and sighting not in seen.evidence_settled.split()
    )
    if isinstance(finding, Follow) and not (
        finding.state in GIVEN_BACK and step.context.is_restored
    ):
        cause = Cause.REVIEW if finding.state is State.UNDER_REVIEW else None
        closed_by = ClosedBy.GATEWAY if finding.state in CLOSED else None
        step.move(finding.state, cause, closed_by=closed_by)
    elif isinstance(finding, Conflict) and is_unsettled:
        step.move(State.CONFLICT, finding.cause)
    elif is_new:
        step.record(Happening.EVIDENCE, cause=found.status)


def take_sighting(step: Step, objects: Sequence[GatewayObject]) -> None:
    """An acknowledgement from outside the current claim, perhaps without an object.

    It came late, or from the sweep, so it moves no money: it rules out absence, and brings on a
    look-up, which does the moving.
    """
    operation, seen = step.operation, step.operation.seen
    if objects and fingerprint(operation, objects) == seen.latest_evidence:
        return
    contradicted = operation.state in GIVEN_BACK and seen.acknowledged_at is None
    acknowledge(step, step.rules.key_id, weightiest(objects) if objects else None)
    if contradicted and (not objects or any(map(is_live, objects))):
        step.move(State.CONFLICT, Cause.FOUND_AFTER_CLOSE)
    if objects:
        seen.sighting, seen.sighted_at = fingerprint(operation, objects), step.now
    look_now(step, owed=1)


def _remember(step: Step, objects: Sequence[GatewayObject], sighting: str) -> bool:
    operation, seen = step.operation, step.operation.seen
    is_new = sighting != seen.latest_evidence
    if is_new:
        earlier = [each for each in seen.evidence_seen.split() if each != sighting]
        seen.evidence_seen = " ".join([*earlier[-_EVIDENCE_KEPT:], sighting])
    found = weightiest(objects)
    is_half = operation.cause == Cause.TWO_OBJECTS and len(objects) == 1
    if found.external_id != operation.external_id or (
        is_half and found.state is not State.SUCCEEDED
    ):
        return is_new
    seen.gateway_status, seen.gateway_state = found.status, found.state
    seen.gateway_version = found.version
    if operation.erased_at is None:
        seen.gateway_object = found.raw
    if found.end_to_end_id and found.end_to_end_id != seen.end_to_end_id:
        seen.end_to_end_id = found.end_to_end_id
        step.index(found.end_to_end_id)
    if is_new:
        for other in objects:
            if other.id != seen.gateway_id:
                step.index(other.id)
    return is_new

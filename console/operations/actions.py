"""The guarded actions that a person takes on one operation.

Each is judged in this order: role, guard, the version that the form showed, then its fields.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from console.approvals.requests import Ask, open_request, refusal_for_want_of_approvers
from console.audit.record import attempting, record
from console.domain.actors import Actor, By
from console.domain.guards import judge, refusal_of_outcome
from console.domain.history import Happening
from console.domain.refusals import ALLOWED, STALE, Decision, Refused, require
from console.domain.states import GATEWAY_OUTCOMES, Action, State
from console.domain.text import N_, InvalidInput
from console.domain.typed_text import typed_text
from console.gateway import Gateway
from console.operations import effects
from console.operations.reserves import confirm
from console.runtime import Runtime
from console.store.changes import note
from console.store.rows import existing
from console.store.tables.approvals import Subject
from console.store.tables.operations import OperationRow
from console.store.transaction import Reading, Transaction
from console.tracking.holds import situation_at


@dataclass(frozen=True, slots=True)
class Done:
    approval_id: str | None = None  # the request that it now waits for
    successor_id: str | None = None


def approvals_needed(runtime: Runtime, action: Action, operation: OperationRow) -> int:
    return runtime.policy.approvals_for(action, operation.kind, operation.amount_minor)


def decide(
    reading: Reading, runtime: Runtime, actor: Actor, action: Action, operation: OperationRow
) -> Decision:
    """The guard, and whether there are enough people to approve. Buttons are drawn from this."""
    decision = judge(action, operation, actor, situation_at(reading, runtime, operation.gateway))
    if decision != ALLOWED:
        return decision
    needed = approvals_needed(runtime, action, operation)
    return refusal_for_want_of_approvers(reading, runtime.policy, actor, needed) or ALLOWED


@dataclass(frozen=True, slots=True)
class _Acting:
    tx: Transaction
    runtime: Runtime
    actor: Actor
    action: Action
    operation: OperationRow

    @property
    def gateway(self) -> Gateway:
        return self.runtime.gateways[self.operation.gateway]

    @property
    def needs_approval(self) -> bool:
        return approvals_needed(self.runtime, self.action, self.operation) > 0

    def ask(self, reason: str, details: dict[str, Any], payload: bytes | None = None) -> By:
        operation = self.operation
        ask = Ask(
            Subject.OPERATION,
            operation.id,
            self.action,
            approvals_needed(self.runtime, self.action, operation),
            reason,
            operation.amount_minor,
            operation.currency,
            details=details,
            payload=payload,
            expires=self.action is not Action.CANCEL,  # it must never lapse back into sending
        )
        request = open_request(self.tx, self.runtime.policy, self.actor, ask)
        operation.open_approval_id = request.id
        return By(self.actor.name, request.id, reason)

    def record(self, **details: Any) -> None:
        operation = self.operation
        details |= {"amount_minor": operation.amount_minor, "request": operation.open_approval_id}
        record(self.tx, self.actor, self.action, operation.id, **details)


@contextmanager
def _acting(
    runtime: Runtime, actor: Actor, action: Action, operation_id: str, version: int | None
) -> Iterator[_Acting]:
    with attempting(runtime.store, actor, action, operation_id) as tx:
        operation = existing(tx, OperationRow, operation_id)
        require(decide(tx, runtime, actor, action, operation))
        if action is not Action.CHECK and version != operation.version:
            raise Refused(STALE)
        operation.hurried = True
        yield _Acting(tx, runtime, actor, action, operation)


def check_now(runtime: Runtime, actor: Actor, operation_id: str) -> Done:
    with _acting(runtime, actor, Action.CHECK, operation_id, None) as acting:
        effects.check(acting.tx, acting.operation, acting.gateway.rules)
        acting.record()
        return Done()


def retry(
    runtime: Runtime, actor: Actor, operation_id: str, *, version: int | None, reason: str
) -> Done:
    with _acting(runtime, actor, Action.RETRY, operation_id, version) as acting:
        reason = typed_text("reason", reason, required=False)
        by = By(actor.name, remark=reason)
        effects.retry(acting.tx, acting.operation, acting.gateway.rules, by)
        acting.record(reason=reason)
        return Done()


def cancel(
    runtime: Runtime, actor: Actor, operation_id: str, *, version: int | None, reason: str
) -> Done:
    with _acting(runtime, actor, Action.CANCEL, operation_id, version) as acting:
        tx, operation, rules = acting.tx, acting.operation, acting.gateway.rules
        reason = typed_text("reason", reason)
        if acting.needs_approval:
            effects.stop_for_cancel(tx, operation, rules, acting.ask(reason, {}))
        else:
            effects.cancel(tx, operation, rules, By(actor.name, remark=reason))
        acting.record(reason=reason)
        return Done(operation.open_approval_id)


def reissue(
    runtime: Runtime,
    actor: Actor,
    operation_id: str,
    *,
    version: int | None,
    reason: str,
    changes: Mapping[str, str],
) -> Done:
    """`changes` maps the profile's correctable fields to new values; a blank one is no change."""
    with _acting(runtime, actor, Action.REISSUE, operation_id, version) as acting:
        tx, operation = acting.tx, acting.operation
        reason = typed_text("reason", reason)
        typed = {name: typed_text(name, text, required=False) for name, text in changes.items()}
        changes = {name: text for name, text in typed.items() if text}
        body = effects.successor_body(tx, acting.gateway, operation, changes)
        if acting.needs_approval:
            by = acting.ask(reason, {"changed": sorted(changes)}, body)
            note(tx, operation, Happening.REISSUE_ASKED, by)
        else:
            effects.reissue(tx, runtime, operation, body, By(actor.name, remark=reason))
        acting.record(reason=reason, changed=sorted(changes))
        return Done(operation.open_approval_id, operation.successor_id)


def record_outcome(
    runtime: Runtime,
    actor: Actor,
    operation_id: str,
    *,
    version: int | None,
    reason: str,
    outcome: str,
    evidence: str,
) -> Done:
    with _acting(runtime, actor, Action.RECORD_OUTCOME, operation_id, version) as acting:
        operation = acting.operation
        if outcome not in GATEWAY_OUTCOMES:
            raise InvalidInput("outcome", N_("Choose what happened to the money."))
        require(refusal_of_outcome(operation, State(outcome)) or ALLOWED)
        evidence, reason = typed_text("evidence", evidence), typed_text("reason", reason)
        details = {"outcome": outcome, "evidence": evidence}
        details |= {"state": operation.state, "seen": operation.evidence_seen}
        note(acting.tx, operation, Happening.OUTCOME_ASKED, acting.ask(reason, details), outcome)
        acting.record(reason=reason, outcome=outcome, evidence=evidence)
        return Done(operation.open_approval_id)


def record_reserve(
    runtime: Runtime, actor: Actor, operation_id: str, *, version: int | None, reference: str
) -> Done:
    """For a platform that does not confirm reserves through the API."""
    with _acting(runtime, actor, Action.RECORD_RESERVE, operation_id, version) as acting:
        reference = typed_text("reference", reference)
        by = By(actor.name, remark=reference)
        confirm(acting.tx, acting.operation, acting.gateway.rules, by)
        acting.record(reference=reference)
        return Done()

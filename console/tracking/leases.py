"""Claims whose worker has died or frozen."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select

from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.history import Purpose
from console.domain.replies import Reply, Verdict
from console.domain.rules import Rules
from console.domain.states import Task
from console.gateway import Gateway
from console.store.tables.history import Attempt
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.doubt import add_doubt
from console.tracking.holds import granted_rules
from console.tracking.progress import advance
from console.tracking.schedule import look_now, poll_later
from console.tracking.sends import retry_later

_NO_REPLY = Reply(Verdict.INCONCLUSIVE, doubtful=True, cause=Cause.WORKER_DIED)
EXPIRED = select(OperationRow).where(
    OperationRow.gateway == bindparam("gateway"), OperationRow.lease_until < bindparam("now")
)


def expire_leases(tx: Transaction, gateway: Gateway) -> None:
    operations = tx.scalars(EXPIRED, {"gateway": gateway.name, "now": tx.now}).all()
    if not operations:
        return
    unanswered = _unanswered(tx, operations)
    for operation in sorted(operations, key=lambda operation: operation.id):
        _break(tx, operation, unanswered[operation.id], granted_rules(tx, gateway))


def break_lease(tx: Transaction, operation: OperationRow, rules: Rules) -> None:
    _break(tx, operation, _unanswered(tx, [operation])[operation.id], rules)


def _unanswered(tx: Transaction, operations: Sequence[OperationRow]) -> dict[str, list[Attempt]]:
    attempts: dict[str, list[Attempt]] = {operation.id: [] for operation in operations}
    query = select(Attempt).where(Attempt.operation_id.in_(attempts), Attempt.verdict.is_(None))
    for attempt in tx.scalars(query):
        attempts[attempt.operation_id].append(attempt)
    return attempts


def _break(
    tx: Transaction,
    operation: OperationRow,
    unanswered: Sequence[Attempt],
    rules: Rules,
) -> None:
    errand, lease_until = operation.errand, operation.lease_until or tx.now
    operation.errand = operation.lease_until = None
    for attempt in unanswered:
        attempt.ended_at, attempt.verdict = lease_until, _NO_REPLY.verdict
        attempt.cause = _NO_REPLY.cause
        attempt.doubtful = attempt.purpose in (Purpose.SEND, Purpose.CANCEL)
        if attempt.purpose is Purpose.SEND:
            # A frozen worker may wake with a bearer token that the gateway still honours.
            add_doubt(operation, attempt.key_id, after(lease_until, rules.token_life_s))
    if errand is Task.SEND:
        retry_later(tx, operation, rules, _NO_REPLY)
        poll_later(tx, operation, rules)
    elif errand is not Task.PRECHECK:
        look_now(tx, operation)
    advance(tx, operation, rules)

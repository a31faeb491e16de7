"""Working through the runs, a batch to a commit, so that a restart loses and repeats nothing."""

from sqlalchemy import select

from console.domain.actors import Actor
from console.domain.causes import Cause
from console.domain.guards import Action
from console.domain.refusals import Refusal, refusal
from console.domain.states import State
from console.domain.text import N_, InvalidInput
from console.operations import effects
from console.operations.bulk.guard import refusal_of_item
from console.operations.bulk.runs import ready_items, skip
from console.runtime import Runtime
from console.store.changes import By
from console.store.tables.approvals import ApprovalRequest
from console.store.tables.bulk import BulkRun, ItemStatus, RunStatus
from console.store.tables.operations import Operation
from console.store.tables.people import Grant, Person
from console.store.transaction import Transaction
from console.tracking.progress import advance, void_request
from console.tracking.schedule import look_now

# Small enough that a page's write never waits long behind one.
BATCH = 100
_RUNNING = select(BulkRun).where(BulkRun.status == RunStatus.RUNNING).order_by(BulkRun.created_at)
_UNREADABLE = refusal(
    "unreadable_body", N_("The gateway's profile cannot read the stored request.")
)


def work_on_runs(runtime: Runtime) -> bool:
    """One batch of each run. Says whether there was any."""
    with runtime.store.read() as reading:
        if reading.scalar(_RUNNING.limit(1)) is None:
            return False
    with runtime.store.write() as tx:
        for run in tx.scalars(_RUNNING).all():
            _work_on(tx, runtime, run)
    return True


def _work_on(tx: Transaction, runtime: Runtime, run: BulkRun) -> None:
    owner = _owner_as_of_now(tx, run)
    batch = tx.execute(ready_items(run.id).limit(BATCH)).all()
    for item, operation in batch:
        why = refusal_of_item(tx, runtime, owner, run.action, operation, run.approval_id)
        if why := why or _carry_out(tx, runtime, run, operation):
            skip(item, why)
            _let_go_of(tx, runtime, run, operation, why)
        else:
            item.status = ItemStatus.DONE
    if len(batch) < BATCH:
        run.status, run.ended_at = RunStatus.DONE, tx.now


def _owner_as_of_now(tx: Transaction, run: BulkRun) -> Actor:
    roles = select(Grant.role).join(Person, Person.id == Grant.person_id)
    roles = roles.where(Person.id == run.owner_id, Person.disabled_at.is_(None))
    return Actor(run.owner, run.owner_id, frozenset(tx.scalars(roles)))


def _carry_out(
    tx: Transaction, runtime: Runtime, run: BulkRun, operation: Operation
) -> Refusal | None:
    gateway = runtime.gateways[operation.gateway]
    by = By(run.approved_by or run.owner, run.approval_id, run.reason)
    operation.hurried = False
    if run.action is Action.CHECK:
        effects.check(tx, operation, gateway.rules)
    elif run.action is Action.RETRY:
        effects.retry(tx, operation, gateway.rules, by)
    elif run.action is Action.CANCEL:
        effects.cancel(tx, operation, gateway.rules, by)
    else:
        try:
            body = effects.successor_body(tx, gateway, operation, {})
        except InvalidInput:
            return _UNREADABLE
        effects.reissue(tx, runtime, operation, body, by)
    return None


def _let_go_of(
    tx: Transaction, runtime: Runtime, run: BulkRun, operation: Operation, why: Refusal
) -> None:
    """An approved cancel that cannot be carried out must not turn back into a send."""
    if run.approval_id is None or operation.open_approval_id != run.approval_id:
        return
    void_request(tx, operation, tx.get_one(ApprovalRequest, run.approval_id), why.code)
    if operation.state is State.SENDING:
        operation.sends_left, operation.send_at, operation.cause = 0, None, Cause.CANCEL_VOID
        look_now(tx, operation)
    if gateway := runtime.gateways.get(operation.gateway):
        advance(tx, operation, gateway.rules)

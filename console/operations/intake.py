"""Taking in an operation: one for us to send, or one that the platform hands over."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from console.domain import strict_json
from console.domain.actors import By
from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.guards import OBSERVING
from console.domain.history import Happening
from console.domain.refusals import Refusal, Refused, refusal
from console.domain.replies import Payment
from console.domain.search_terms import normalize
from console.domain.states import CLOSED, Kind, Origin, State
from console.domain.text import N_
from console.gateway import Gateway
from console.operations.handover import Mark, Sent, check_sent, hear_again, stored_marks, take_over
from console.runtime import Runtime
from console.store.changes import announce, hold_reserve, note
from console.store.tables.operations import OperationRow
from console.store.terms import index_request
from console.store.transaction import Transaction
from console.tracking.creation import describe_customer, draft, register
from console.tracking.doubt import add_doubt
from console.tracking.holds import is_restored
from console.tracking.progress import advance
from console.tracking.schedule import look_now, start_sending

_OTHER_REQUEST = refusal(
    "external_id_conflict", N_("This external_id is already stored with another request.")
)
_OTHER_KEY = refusal(
    "key_conflict", N_("This external_id is already stored with another idempotency key.")
)
_OTHER_KEY_ID = refusal(
    "key_id_conflict", N_("This external_id is already stored as sent under another key id.")
)
_OURS_ALREADY = refusal(
    "already_submitted",
    N_("This external_id was given to the console to send, so it cannot also be handed over."),
)


@dataclass(frozen=True, slots=True)
class Submission:
    gateway: Gateway
    kind: Kind
    payment: Payment  # read from `body`, where there is one
    body: bytes | None
    body_is_exact: bool = True  # False for a hand-over whose bytes had to be serialised again
    deadline: datetime | None = None
    sent: Sent | None = None


@dataclass(frozen=True, slots=True)
class Taken:
    operation: OperationRow
    is_new: bool
    is_amended: bool = False  # a repeated hand-over brought its bytes, or more of its past


def submit(runtime: Runtime, submission: Submission, by: By) -> Taken:
    """Raises InvalidInput for a hand-over that cannot be true, and Refused for a clash."""
    with runtime.store.write() as tx:
        if submission.sent:
            check_sent(submission.sent, submission.gateway, tx.now, has_body=bool(submission.body))
        (outcome,) = take_in(tx, runtime, [submission], by)
        if isinstance(outcome, Refusal):
            raise Refused(outcome)
        return outcome


def take_in(
    tx: Transaction, runtime: Runtime, submissions: Sequence[Submission], by: By
) -> list[Taken | Refusal]:
    """A batch, with one query for what is stored already. Each `sent` has passed `check_sent`."""
    ids = {submission.payment.external_id for submission in submissions}
    stored = tx.scalars(select(OperationRow).where(OperationRow.external_id.in_(ids)))
    known = {(row.gateway, row.kind, row.external_id): row for row in stored}
    told = {each.payment.external_id for each in submissions if each.sent and each.sent.attempts}
    marks = stored_marks(tx, [row.id for row in known.values() if row.external_id in told])
    outcomes: list[Taken | Refusal] = []
    for submission in submissions:
        name, external_id = submission.gateway.name, submission.payment.external_id
        if existing := known.get((name, submission.kind, external_id)):
            outcome = _meet_again(tx, existing, submission, by, marks[existing.id])
        elif submission.sent is None and submission.gateway.rules.observe:
            outcome = OBSERVING
        else:
            shared_id = any((name, kind, external_id) in known for kind in Kind)
            operation = _create(tx, runtime, submission, by, shared_id=shared_id)
            known[name, submission.kind, external_id] = operation
            outcome = Taken(operation, is_new=True)
        if isinstance(outcome, Taken) and submission.sent and submission.sent.attempts:
            marks[outcome.operation.id].update(attempt.mark for attempt in submission.sent.attempts)
        outcomes.append(outcome)
    return outcomes


def _create(
    tx: Transaction, runtime: Runtime, submission: Submission, by: By, *, shared_id: bool
) -> OperationRow:
    gateway, sent = submission.gateway, submission.sent
    begun_at = sent.begun_at if sent else tx.now
    operation = draft(
        tx,
        gateway,
        submission.kind,
        submission.payment,
        origin=Origin.HANDED_OVER if sent else Origin.SUBMITTED,
        state=State.UNKNOWN if sent else State.SENDING,
        deadline=submission.deadline or after(begun_at, runtime.settings.deadline_s),
        shared_id=shared_id,
    )
    operation.body, operation.body_is_exact = submission.body, submission.body_is_exact
    if submission.kind is Kind.WITHDRAWAL:
        hold_reserve(tx, operation)
    if sent:
        operation.cause = take_over(tx, operation, gateway, sent) or Cause.HANDED_OVER
    else:
        start_sending(tx, operation, gateway.rules.max_attempts)
        if is_restored(tx):  # this may be the repeat of one that was paid, and then forgotten
            add_doubt(operation, gateway.rules.key_id, tx.now)
            operation.look_before_send = True
            look_now(tx, operation)
    register(tx, operation, by)
    advance(tx, operation, gateway.rules)
    return operation


def _meet_again(
    tx: Transaction, operation: OperationRow, submission: Submission, by: By, marks: set[Mark]
) -> Taken | Refusal:
    sent = submission.sent
    if _is_another_request(operation, submission):
        return _OTHER_REQUEST
    if operation.origin is Origin.WATCHED:
        _adopt(tx, operation, submission, by)
        return Taken(operation, is_new=True)
    if sent is None:
        return Taken(operation, is_new=False)
    if operation.origin is not Origin.HANDED_OVER:
        return _OURS_ALREADY
    if len({sent.idempotency_key, operation.idempotency_key} - {None}) > 1:
        return _OTHER_KEY
    if operation.doubt_key_id not in (None, sent.key_id):
        return _OTHER_KEY_ID
    if operation.erased_at:
        return Taken(operation, is_new=False)
    is_amended = hear_again(tx, operation, submission.gateway, sent, marks)
    # A hand-over that came without its bytes may be given them later.
    improves = operation.body is None or (submission.body_is_exact and not operation.body_is_exact)
    if submission.body and improves:
        operation.body, operation.body_is_exact = submission.body, submission.body_is_exact
        operation.idempotency_key = sent.idempotency_key
        describe_customer(operation, submission.payment)
        index_request(tx, operation)
        is_amended = True
    if is_amended:
        note(tx, operation, Happening.HANDED_OVER, by)
        advance(tx, operation, submission.gateway.rules)
    return Taken(operation, is_new=False, is_amended=is_amended)


def _is_another_request(operation: OperationRow, submission: Submission) -> bool:
    ours, theirs, payment = operation.body, submission.body, submission.payment
    if ours is None or theirs is None:
        destinations = set(
            map(normalize, filter(None, (operation.destination, payment.destination)))
        )
        money = (operation.amount_minor, operation.currency)
        return money != (payment.amount_minor, payment.currency) or len(destinations) > 1
    if operation.body_is_exact and submission.body_is_exact:
        return ours != theirs
    return bool(strict_json.loads(ours) != strict_json.loads(theirs))


def _adopt(tx: Transaction, operation: OperationRow, submission: Submission, by: By) -> None:
    """The gateway has it already, so it is never sent; from now on it emits reserve events."""
    operation.origin = Origin.HANDED_OVER
    operation.body, operation.body_is_exact = submission.body, submission.body_is_exact
    describe_customer(operation, submission.payment)
    if submission.sent:
        take_over(tx, operation, submission.gateway, submission.sent)
        operation.acknowledged_key_id = submission.sent.key_id
    index_request(tx, operation)
    if operation.kind is Kind.WITHDRAWAL:
        hold_reserve(tx, operation)
    note(tx, operation, Happening.HANDED_OVER, by)
    if operation.state in CLOSED:
        announce(tx, operation)
    look_now(tx, operation, owed=1)
    advance(tx, operation, submission.gateway.rules)

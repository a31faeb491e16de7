"""What a platform's own connector did with an operation before it gave up on it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.history import Purpose
from console.domain.replies import Reply
from console.domain.states import CLOSED, GIVEN_BACK, State
from console.domain.text import N_, InvalidInput
from console.gateway import Gateway
from console.gateway.verdicts import read_trace_id
from console.store.attempts import ending
from console.store.changes import move
from console.store.tables.history import Attempt
from console.store.tables.operations import OperationRow
from console.store.terms import index
from console.store.transaction import Transaction
from console.tracking.doubt import acknowledge, add_doubt, remember_reply, spend_key
from console.tracking.schedule import look_now

# The platform's clock may be as far ahead of ours as a gateway would tolerate.
_CLOCK_SKEW_S = 300
_MAX_KEY_ID_LENGTH = 128

# What tells one attempt from another when a hand-over is repeated: its time and its trace id.
Mark = tuple[datetime, str | None]


@dataclass(frozen=True, slots=True)
class EarlierAttempt:
    at: datetime
    reply: Reply  # from Gateway.read_recorded_reply, or INCONCLUSIVE with an `error`

    @property
    def mark(self) -> Mark:
        return self.at, self.reply.trace_id


@dataclass(frozen=True, slots=True)
class Sent:
    idempotency_key: str | None  # may be missing only where the body is too
    key_id: str
    first_sent_at: datetime
    attempts: Sequence[EarlierAttempt] = ()

    @property
    def begun_at(self) -> datetime:
        return min([self.first_sent_at, *(attempt.at for attempt in self.attempts)])


def is_key_id(text: str) -> bool:
    return 0 < len(text) <= _MAX_KEY_ID_LENGTH and text.isprintable() and text == text.strip()


def check_sent(sent: Sent, gateway: Gateway, now: datetime, *, has_body: bool) -> None:
    key = sent.idempotency_key
    if key is None and has_body:
        raise InvalidInput("sent.idempotency_key", N_("This is required."))
    if key is not None and not gateway.profile.is_valid_key(key):
        raise InvalidInput("sent.idempotency_key", N_("The gateway would not accept this key."))
    if not is_key_id(sent.key_id):
        raise InvalidInput("sent.key_id", N_("This is not a key id."))
    # A later date would make the key look younger than it is.
    if sent.first_sent_at > after(now, _CLOCK_SKEW_S):
        raise InvalidInput("sent.first_sent_at", N_("This is in the future."))
    for number, attempt in enumerate(sent.attempts):
        if attempt.at > after(now, _CLOCK_SKEW_S):
            raise InvalidInput(f"sent.attempts.{number}.at", N_("This is in the future."))


def take_over(tx: Transaction, operation: OperationRow, gateway: Gateway, sent: Sent) -> str | None:
    """Always in doubt, whatever the attempts say. Returns the cause of the last one."""
    operation.idempotency_key = sent.idempotency_key
    operation.first_sent_at = sent.begun_at
    add_doubt(operation, sent.key_id, tx.now)
    look_now(tx, operation)
    return _add_attempts(tx, operation, gateway, sent, sent.attempts)


def stored_marks(tx: Transaction, operation_ids: Collection[str]) -> defaultdict[str, set[Mark]]:
    """By operation, the attempts that were handed over with it."""
    marks: defaultdict[str, set[Mark]] = defaultdict(set)
    query = select(Attempt.operation_id, Attempt.started_at, Attempt.trace_id).where(
        Attempt.operation_id.in_(operation_ids), Attempt.handed_over
    )
    for operation_id, at, trace_id in tx.execute(query) if operation_ids else ():
        marks[operation_id].add((at, trace_id))
    return marks


def hear_again(
    tx: Transaction, operation: OperationRow, gateway: Gateway, sent: Sent, marks: Collection[Mark]
) -> bool:
    """Take what a repeated hand-over adds: an earlier first send, or more attempts. True if any."""
    is_older = operation.first_sent_at is None or sent.begun_at < operation.first_sent_at
    if is_older:
        operation.first_sent_at = sent.begun_at
    news = [attempt for attempt in sent.attempts if attempt.mark not in marks]
    if news:
        # The platform may have sent it again since, so what we have seen so far proves nothing.
        if _undoes_our_close(operation, news):
            move(tx, operation, State.CONFLICT, Cause.FOUND_AFTER_CLOSE)
        if operation.state not in CLOSED:
            add_doubt(operation, sent.key_id, tx.now)
        look_now(tx, operation, owed=1)
        _add_attempts(tx, operation, gateway, sent, news)
    return is_older or bool(news)


def _undoes_our_close(operation: OperationRow, attempts: Sequence[EarlierAttempt]) -> bool:
    """We gave it up as never created, on a proof that did not know of these attempts."""
    if operation.state not in GIVEN_BACK or operation.acknowledged_at:
        return False
    proved_from = operation.quiet_from or operation.created_at
    return any(
        attempt.reply.verdict.acknowledges or (attempt.reply.doubtful and attempt.at > proved_from)
        for attempt in attempts
    )


def _add_attempts(
    tx: Transaction,
    operation: OperationRow,
    gateway: Gateway,
    sent: Sent,
    attempts: Sequence[EarlierAttempt],
) -> str | None:
    cause = None
    for attempt in sorted(attempts, key=lambda attempt: attempt.at):
        reply, cause = attempt.reply, attempt.reply.cause
        _store(tx, operation, sent, attempt)
        for trace_id in {reply.trace_id, read_trace_id(gateway.profile, reply.headers)}:
            index(tx, operation.id, trace_id, operation.attempt_count)
        remember_reply(operation, reply)
        spend_key(operation, gateway, reply)
        if reply.retry_after_s is not None:
            until = after(min(attempt.at, tx.now), reply.retry_after_s)
            operation.not_before = max(until, operation.not_before or until)
        if reply.verdict.acknowledges:
            acknowledge(tx, operation, sent.key_id, reply.objects[0] if reply.objects else None)
    return cause


def _store(tx: Transaction, operation: OperationRow, sent: Sent, attempt: EarlierAttempt) -> None:
    operation.attempt_count += 1
    tx.append(
        Attempt,
        operation_id=operation.id,
        number=operation.attempt_count,
        purpose=Purpose.SEND,
        handed_over=True,
        method=operation.method,
        path=operation.path,
        idempotency_key=sent.idempotency_key,
        key_id=sent.key_id,
        started_at=attempt.at,
        **ending(attempt.reply, operation.external_id, attempt.at) | {"duration_ms": None},
    )

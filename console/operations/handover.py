"""What a platform's own connector did with an operation before it gave up on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from console.domain.clock import after
from console.domain.replies import Reply
from console.domain.text import N_, InvalidInput
from console.gateway import Gateway
from console.store.attempts import ending
from console.store.tables.history import Attempt, Purpose
from console.store.tables.operations import Operation
from console.store.terms import index
from console.store.transaction import Transaction
from console.tracking.doubt import acknowledge, add_doubt, remember_reply, spend_key
from console.tracking.schedule import look_now

# The platform's clock may be as far ahead of ours as a gateway would tolerate.
_CLOCK_SKEW_S = 300
_MAX_KEY_ID_LENGTH = 128


@dataclass(frozen=True, slots=True)
class EarlierAttempt:
    at: datetime
    reply: Reply  # from Gateway.read_recorded_reply, or INCONCLUSIVE with an `error`


@dataclass(frozen=True, slots=True)
class Sent:
    idempotency_key: str | None  # may be missing only where the body is too
    key_id: str
    first_sent_at: datetime
    attempts: Sequence[EarlierAttempt] = ()


def check_sent(sent: Sent, gateway: Gateway, now: datetime, *, has_body: bool) -> None:
    key = sent.idempotency_key
    if key is None and has_body:
        raise InvalidInput("sent.idempotency_key", N_("This is required."))
    if key is not None and not gateway.profile.is_valid_key(key):
        raise InvalidInput("sent.idempotency_key", N_("The gateway would not accept this key."))
    if not (0 < len(sent.key_id) <= _MAX_KEY_ID_LENGTH and sent.key_id.isprintable()):
        raise InvalidInput("sent.key_id", N_("This is not a key id."))
    # A later date would make the key look younger than it is.
    if sent.first_sent_at > after(now, _CLOCK_SKEW_S):
        raise InvalidInput("sent.first_sent_at", N_("This is in the future."))


def take_over(tx: Transaction, operation: Operation, gateway: Gateway, sent: Sent) -> str | None:
    """Always in doubt, whatever the attempts say. Returns the cause of the last one."""
    attempts = sorted(sent.attempts, key=lambda attempt: attempt.at)
    operation.idempotency_key = sent.idempotency_key
    operation.first_sent_at = min([sent.first_sent_at, *(attempt.at for attempt in attempts)])
    add_doubt(operation, sent.key_id, tx.now)
    look_now(tx, operation)
    for attempt in attempts:
        reply = attempt.reply
        _store(tx, operation, sent, attempt)
        remember_reply(operation, reply)
        spend_key(operation, gateway, reply)
        if reply.retry_after_s is not None:
            operation.not_before = after(min(attempt.at, tx.now), reply.retry_after_s)
        if reply.verdict.acknowledges:
            acknowledge(tx, operation, sent.key_id, reply.objects[0] if reply.objects else None)
    return attempts[-1].reply.cause if attempts else None


def _store(tx: Transaction, operation: Operation, sent: Sent, attempt: EarlierAttempt) -> None:
    operation.attempt_count += 1
    index(tx, operation.id, attempt.reply.trace_id, operation.attempt_count)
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

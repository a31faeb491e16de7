"""A worker's turn at the database: one commit takes in results and hands out new claims."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, update

from console.domain.history import Purpose
from console.domain.states import Task
from console.gateway import Gateway
from console.store.attempts import ending
from console.store.store import Store
from console.store.tables.control import GatewayHealth
from console.store.tables.history import Attempt
from console.store.tables.operations import OperationRow
from console.store.terms import index
from console.store.transaction import Transaction
from console.tracking.breaker import count_send, health_of
from console.tracking.calls import Claim, Result
from console.tracking.cancels import settle_cancel
from console.tracking.claims import claim_due, due_now
from console.tracking.clearance import settle_clearance
from console.tracking.doubt import add_doubt
from console.tracking.follow import notice, objects_of
from console.tracking.leases import EXPIRED, expire_leases
from console.tracking.loading import load_readable
from console.tracking.lookups import settle_lookup
from console.tracking.progress import advance
from console.tracking.schedule import look_now
from console.tracking.sends import settle_send
from console.tracking.tallies import tally

_ANY_EXPIRED = EXPIRED.with_only_columns(OperationRow.id).limit(1)
_END_ATTEMPT = update(Attempt).where(
    Attempt.operation_id == bindparam("of_operation"), Attempt.number == bindparam("of_number")
)


@dataclass(frozen=True, slots=True)
class Turn:
    results: Sequence[Result] = ()
    slots: int = 0  # how many more claims the worker has room for
    token_life_s: float = 0  # the longest that its client has been given


def has_work(store: Store, gateway: Gateway) -> bool:
    """Asked without the writer's lock, so an idle worker holds nobody up."""
    with store.read() as reading:
        values = {"gateway": gateway.name, "now": reading.now}
        return bool(due_now(reading, gateway, 1) or reading.scalar(_ANY_EXPIRED, values))


def take_turn(store: Store, gateway: Gateway, turn: Turn) -> list[Claim]:
    with store.write() as tx:
        health = health_of(tx, gateway.name)
        health.key_id = gateway.rules.key_id
        health.token_life_s = max(health.token_life_s, turn.token_life_s)
        # First, so that a result that outran its lease is late whether or not anybody noticed.
        expire_leases(tx, gateway)
        if turn.results:
            _settle(tx, gateway, health, turn.results)
        return claim_due(tx, gateway, turn.slots)


def _settle(
    tx: Transaction, gateway: Gateway, health: GatewayHealth, results: Sequence[Result]
) -> None:
    ids = [result.claim.operation_id for result in results]
    rows = {row.id: row for row in load_readable(tx, ids)}
    endings = []
    for result in results:
        claim = result.claim
        operation = rows.get(claim.operation_id)
        if operation is None:
            continue  # the database was restored under this worker
        is_current = (operation.claim, operation.lease_until) == (claim.number, claim.lease_until)
        for offset, (call, reply) in enumerate(zip(claim.calls, result.replies, strict=True)):
            number = claim.first_attempt + offset
            index(tx, operation.id, reply.trace_id, number)
            row = ending(reply, call.external_id, tx.now)
            if operation.erased_at:
                row |= {"exchange": None, "reply_body": None}
            where = {"of_operation": operation.id, "of_number": number}
            endings.append(row | where | {"late": not is_current})
        if is_current:
            _apply(tx, gateway, health, operation, result)
        else:
            _keep_as_evidence(tx, gateway, operation, result)
        advance(tx, operation, gateway.rules)
    if endings:
        tx.flush()
        tx.connection().execute(_END_ATTEMPT, endings)
    ended = (zip(result.claim.calls, result.replies, strict=True) for result in results)
    tally(tx, gateway.name, ((call.purpose, reply) for pairs in ended for call, reply in pairs))


def _apply(
    tx: Transaction,
    gateway: Gateway,
    health: GatewayHealth,
    operation: OperationRow,
    result: Result,
) -> None:
    operation.errand = operation.lease_until = None
    match result.claim.errand:
        case Task.SEND:
            settle_send(tx, operation, gateway, result.replies[0])
            count_send(tx, health, gateway.rules, operation, result.replies[0])
        case Task.PRECHECK:
            settle_clearance(tx, operation, gateway.rules, result)
        case Task.LOOK:
            settle_lookup(tx, operation, gateway.rules, result)
        case Task.CANCEL:
            settle_cancel(tx, operation, gateway.rules, result.replies[0])


def _keep_as_evidence(
    tx: Transaction, gateway: Gateway, operation: OperationRow, result: Result
) -> None:
    """Its claim has passed, so it moves nothing; but what it saw can never be unseen."""
    rules = gateway.rules
    for call, reply in zip(result.claim.calls, result.replies, strict=True):
        found = objects_of(reply, operation.external_id) if call.about_id == operation.id else []
        is_send = call.purpose is Purpose.SEND
        if is_send and reply.doubtful:
            add_doubt(operation, rules.key_id, tx.now)
        if found or (is_send and reply.verdict.acknowledges):
            notice(tx, operation, rules, found)
    look_now(tx, operation)

"""Choosing what is due, and committing each attempt before its bytes leave."""

from datetime import datetime
from operator import itemgetter
from typing import Any

from sqlalchemy import bindparam, func, select

from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.guards import refusal_to_send
from console.domain.history import Purpose
from console.domain.states import Kind, Task
from console.gateway import Gateway
from console.store.tables.control import Breaker, GatewayHealth
from console.store.tables.history import Attempt
from console.store.tables.operations import OperationRow
from console.store.transaction import Reading, Transaction
from console.tracking.calls import Call, Claim
from console.tracking.cancels import cancel_call
from console.tracking.clearance import clearance_calls, has_live_predecessor, needs_clearance
from console.tracking.holds import all_holds, covering, granted_rules
from console.tracking.loading import load_readable
from console.tracking.lookups import lookup_calls
from console.tracking.progress import advance, stop_sending
from console.tracking.schedule import cancel_due_at, reschedule


def _oldest_due(column: Any, *where: Any) -> Any:
    return (
        select(column, OperationRow.id)
        .where(OperationRow.gateway == bindparam("gateway"), column <= bindparam("now"), *where)
        .order_by(column)
        .limit(bindparam("limit"))
    )


_CHECKS = _oldest_due(OperationRow.check_due_at)
_SENDS = _oldest_due(OperationRow.send_due_at, OperationRow.kind == bindparam("kind"))


def due_now(reading: Reading, gateway: Gateway, slots: int) -> dict[str, bool]:
    """Operation ids, most pressing first, each with whether it is due for a send."""

    def oldest(query: Any, limit: int, **values: object) -> list[tuple[datetime, str]]:
        values |= {"gateway": gateway.name, "now": reading.now, "limit": limit}
        return [(at, id_) for at, id_ in reading.connection().execute(query, values)]

    checks = oldest(_CHECKS, slots)
    sends = []
    if room := min(slots, _room_for_sends(reading, gateway, slots)):
        for kind in Kind:
            if not covering(all_holds(reading), gateway.name, kind):
                sends += oldest(_SENDS, room, kind=kind)
    sends = sorted(sends)[:room]
    # Each side keeps half the slots if it wants them, so no backlog starves the other.
    checks = checks[: max(slots - len(sends), (slots + 1) // 2)]
    sends = sends[: max(slots - len(checks), (slots + 1) // 2)]
    line = [(at, id_, True) for at, id_ in sends] + [(at, id_, False) for at, id_ in checks]
    due: dict[str, bool] = {}
    for _at, operation_id, is_send in sorted(line, key=itemgetter(0))[:slots]:
        due.setdefault(operation_id, is_send)
    return due


def _room_for_sends(reading: Reading, gateway: Gateway, slots: int) -> int:
    health = reading.get(GatewayHealth, gateway.name)
    if gateway.rules.observe or (health and health.breaker is Breaker.OPEN):
        return 0
    if health is None or health.breaker is Breaker.CLOSED:
        return slots
    in_flight = select(func.count()).where(
        OperationRow.gateway == gateway.name,
        OperationRow.lease_until.is_not(None),
        OperationRow.errand.in_((Task.SEND, Task.PRECHECK)),
    )
    return max(0, health.allowance - reading.execute(in_flight).scalar_one())


def claim_due(tx: Transaction, gateway: Gateway, slots: int) -> list[Claim]:
    tx.flush()
    due = due_now(tx, gateway, slots) if slots > 0 else {}
    if not due:
        return []
    claims = []
    for operation in load_readable(tx, list(due)):
        is_send = due[operation.id]
        if is_send and (cause := _reason_to_stop(tx, gateway, operation)):
            stop_sending(tx, operation, cause)
            advance(tx, operation, gateway.rules)
            continue
        plan = _plan_send if is_send else _plan_check
        claims.append(_lease(tx, gateway, operation, *plan(tx, gateway, operation)))
    return claims


def _reason_to_stop(tx: Transaction, gateway: Gateway, operation: OperationRow) -> str | None:
    if operation.acknowledged_at:
        return "acknowledged"
    if refusal := refusal_to_send(operation, granted_rules(tx, gateway), tx.now):
        return refusal.code
    return Cause.PREDECESSOR_LIVE if has_live_predecessor(tx, operation) else None


def _plan_send(
    tx: Transaction, gateway: Gateway, operation: OperationRow
) -> tuple[Task, list[Call]]:
    if needs_clearance(tx, operation, gateway.rules):
        operation.cleared_at = None
        return Task.PRECHECK, clearance_calls(tx, gateway, operation)
    if operation.body is None or operation.idempotency_key is None:
        raise RuntimeError(f"the guard let {operation.id} through without its request")
    operation.first_sent_at = operation.first_sent_at or tx.now
    operation.sends_left -= 1
    operation.send_at = operation.cleared_at = None
    operation.look_before_send = operation.hurried = False
    request = gateway.create(
        operation.kind, operation.body, operation.idempotency_key, path=operation.path
    )
    return Task.SEND, [Call(Purpose.SEND, request, operation.id, operation.external_id, None)]


def _plan_check(
    tx: Transaction, gateway: Gateway, operation: OperationRow
) -> tuple[Task, list[Call]]:
    operation.hurried = False
    cancel_at = cancel_due_at(operation, gateway.rules)
    if cancel_at and cancel_at <= tx.now and operation.gateway_id:
        operation.cancel_at = None
        return Task.CANCEL, [cancel_call(tx, gateway, operation, operation.gateway_id)]
    operation.look_at = None
    return Task.LOOK, lookup_calls(tx, gateway, operation)


def _lease(
    tx: Transaction, gateway: Gateway, operation: OperationRow, errand: Task, calls: list[Call]
) -> Claim:
    first_attempt = operation.attempt_count + 1
    lease_until = after(tx.now, gateway.rules.lease_s)
    operation.claim += 1
    operation.errand, operation.lease_until = errand, lease_until
    operation.attempt_count += len(calls)
    reschedule(operation, gateway.rules, tx.now)
    for number, call in enumerate(calls, first_attempt):
        tx.append(
            Attempt,
            operation_id=operation.id,
            number=number,
            purpose=call.purpose,
            about_id=None if call.about_id == operation.id else call.about_id,
            handed_over=False,
            method=call.request.method,
            path=call.request.path,
            idempotency_key=call.request.key,
            key_id=gateway.rules.key_id,
            started_at=tx.now,
        )
    return Claim(
        operation_id=operation.id,
        number=operation.claim,
        errand=errand,
        claimed_at=tx.now,
        lease_until=lease_until,
        first_attempt=first_attempt,
        calls=tuple(calls),
        recording_id=operation.recording_id,
    )

"""Controls: operations that the gateway is known to have, looked up to test the look-up itself."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, select

from console.domain.absence import Control, account_may_differ, judge_control
from console.domain.clock import after
from console.domain.history import Purpose
from console.domain.states import Kind
from console.gateway import Gateway
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.calls import Call, Result

_CANDIDATES = 4


def control_calls(tx: Transaction, gateway: Gateway, operation: OperationRow) -> list[Call]:
    """One call, or none where no control exists."""
    key_id = operation.doubt_key_id or gateway.rules.key_id
    candidates = _candidates(tx, gateway, operation.kind, key_id)
    if not candidates and not account_may_differ(operation, gateway.rules):
        candidates = _candidates(tx, gateway, operation.kind, None)
    if not candidates:
        return []
    # They take turns, so one that the gateway has lost cannot block a proof for ever.
    control = candidates[operation.claim % len(candidates)]
    request = gateway.look_up(operation.kind, control.external_id)
    return [Call(Purpose.CONTROL, request, control.id, control.external_id, control.gateway_id)]


def control_in(result: Result) -> Control:
    for call, reply in result.of(Purpose.CONTROL):
        return judge_control(reply, call.external_id, call.gateway_id or "")
    return Control.NONE


def _candidates(tx: Transaction, gateway: Gateway, kind: Kind, key_id: str | None) -> Sequence[Any]:
    """The latest that are too old to be lagging; failing those, the oldest."""
    known = tx.info.setdefault("controls", {})
    if (gateway.name, kind, key_id) not in known:
        where: list[ColumnElement[bool]] = [
            OperationRow.gateway == gateway.name,
            OperationRow.kind == kind,
            OperationRow.gateway_id.is_not(None),
        ]
        if key_id is not None:
            where.append(OperationRow.acknowledged_key_id == key_id)
        query = select(OperationRow.id, OperationRow.external_id, OperationRow.gateway_id).where(
            *where
        )
        query = query.limit(_CANDIDATES)
        at = OperationRow.acknowledged_at
        settled = query.where(at <= after(tx.now, -gateway.rules.quiet_period_s))
        known[gateway.name, kind, key_id] = (
            tx.execute(settled.order_by(at.desc())).all() or tx.execute(query.order_by(at)).all()
        )
    candidates: Sequence[Any] = known[gateway.name, kind, key_id]
    return candidates

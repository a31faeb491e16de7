"""Controls: operations that the gateway is known to have, looked up to test the look-up itself."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, select

from console.domain.clock import after
from console.domain.states import Kind
from console.gateway import Gateway
from console.lifecycle.absence import account_may_differ
from console.lifecycle.inputs import Control
from console.lifecycle.leases import wants_controls
from console.store.operation_rows import operation_of
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction

_CANDIDATES = 4


def controls_for(
    tx: Transaction, gateway: Gateway, row: OperationRow, *, is_send: bool
) -> list[Control]:
    operation = operation_of(row)
    if not wants_controls(operation, gateway.rules, tx.now, is_send=is_send):
        return []
    candidates = _candidates(tx, gateway, row.kind, row.doubt_key_id or gateway.rules.key_id)
    if not candidates and not account_may_differ(operation, gateway.rules):
        candidates = _candidates(tx, gateway, row.kind, None)
    return [Control(*each) for each in candidates]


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

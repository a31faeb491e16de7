"""Carrying an action out once it is allowed and approved, alone or in a bulk run."""

from collections.abc import Mapping

from sqlalchemy import select

from console.domain.actors import By
from console.domain.clock import after
from console.domain.history import RequestStatus
from console.domain.states import Action, Kind
from console.gateway import Gateway
from console.lifecycle.inputs import Acted, Reissued, RequestEnded
from console.runtime import Runtime
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.changes import change, create

_ID_PREFIX = {Kind.DEPOSIT: "dep", Kind.WITHDRAWAL: "wdr"}


def carry_out(
    tx: Transaction,
    runtime: Runtime,
    operation: OperationRow,
    action: Action,
    by: By,
    body: bytes | None = None,
    *,
    urgent: bool = True,
) -> None:
    """`body` is the successor's, for a reissue."""
    gateway, successor_id = runtime.gateways[operation.gateway], None
    if action is Action.REISSUE:
        if body is None:
            raise RuntimeError(f"{operation.id} is to be reissued without a body")
        successor_id = create(
            tx,
            gateway,
            operation.kind,
            gateway.read_payment(operation.kind, body),
            Reissued(by, operation.id, body, urgent),
            deadline=after(tx.now, runtime.settings.deadline_s),
            shared_id=False,
        ).id
    change(tx, gateway, operation, Acted(action, by, urgent, successor_id))


def successor_body(
    tx: Transaction, gateway: Gateway, operation: OperationRow, changes: Mapping[str, str]
) -> bytes:
    if operation.body is None:
        raise RuntimeError(f"{operation.id} passed the guard to reissue without a body")
    external_id = f"{_ID_PREFIX[operation.kind]}_{tx.new_uuid()}"
    return gateway.reissue_body(operation.kind, operation.body, external_id, changes)


def let_go(
    tx: Transaction, runtime: Runtime, request_id: str, status: RequestStatus, actor: str | None
) -> None:
    """The request will not be carried out, so whatever waited for it goes on as before."""
    waiting = select(OperationRow).where(OperationRow.open_approval_id == request_id)
    for operation in tx.scalars(waiting.order_by(OperationRow.id)).all():
        change(tx, runtime.gateways.get(operation.gateway), operation, RequestEnded(status, actor))

"""A new operation's row, however it came to us."""

from datetime import datetime

from console.domain.actors import WORKER, By
from console.domain.history import Happening
from console.domain.keys import cancel_key_for, key_for
from console.domain.replies import Payment
from console.domain.reserves import Reserve
from console.domain.states import CancelState, KeyState, Kind, Origin, State
from console.gateway import Gateway
from console.store.changes import announce, note
from console.store.tables.operations import OperationRow
from console.store.terms import index_request
from console.store.transaction import Transaction


def draft(
    tx: Transaction,
    gateway: Gateway,
    kind: Kind,
    payment: Payment,
    *,
    origin: Origin,
    state: State,
    deadline: datetime,
    shared_id: bool,
) -> OperationRow:
    """Not stored until `register`. `shared_id`: the other kind has this external_id too."""
    key = key_for(
        kind, payment.external_id, is_valid=gateway.profile.is_valid_key, shared=shared_id
    )
    request = gateway.create(kind, b"", key)
    operation = OperationRow(
        id=tx.new_id("op"),
        gateway=gateway.name,
        kind=kind,
        external_id=payment.external_id,
        origin=origin,
        amount_minor=payment.amount_minor,
        currency=payment.currency,
        created_at=tx.now,
        deadline=deadline,
        state=state,
        reserve=Reserve.NONE,
        version=0,
        changed_at=tx.now,
        corrected=False,
        reserve_unconfirmed=False,
        idempotency_key=None if origin is Origin.WATCHED else key,
        cancel_key=cancel_key_for(key),
        method=request.method,
        path=request.path,
        body_is_exact=False,
        key_state=KeyState.USABLE,
        refusal_is_correctable=True,
        evidence_seen="",
        evidence_settled="",
        sends_left=0,
        look_before_send=False,
        polls=0,
        looks_owed=0,
        list_missed=False,
        cancel=CancelState.NONE,
        refused_cancels=0,
        failures=0,
        hurried=False,
        claim=0,
        attempt_count=0,
    )
    describe_customer(operation, payment)
    return operation


def describe_customer(operation: OperationRow, payment: Payment) -> None:
    operation.customer_ref = payment.customer.ref or operation.customer_ref
    operation.customer_name = payment.customer.name or operation.customer_name
    operation.customer_document = payment.customer.document or operation.customer_document
    operation.destination = payment.destination or operation.destination


def register(tx: Transaction, operation: OperationRow, by: By = WORKER) -> None:
    index_request(tx, operation)
    tx.add(operation)
    note(tx, operation, Happening.CREATED, by, operation.cause)
    announce(tx, operation)

"""Doubt and acknowledgement. Neither is ever taken back."""

from datetime import datetime

from console.domain.evidence import mismatch
from console.domain.replies import GatewayObject, Reply, Verdict
from console.domain.states import KeyState
from console.gateway import Gateway
from console.store.tables.operations import OperationRow
from console.store.terms import index
from console.store.transaction import Transaction


def add_doubt(operation: OperationRow, key_id: str, until: datetime) -> None:
    """A send under `key_id` may have had an effect, and may have been leaving until `until`."""
    operation.doubt_key_id = operation.doubt_key_id or key_id
    restart_quiet_period(operation, until)


def restart_quiet_period(operation: OperationRow, start: datetime) -> None:
    operation.quiet_from = max(start, operation.quiet_from or start)
    operation.proof = None


def may_exist(operation: OperationRow) -> bool:
    return operation.doubt_key_id is not None or operation.acknowledged_at is not None


def acknowledge(
    tx: Transaction, operation: OperationRow, key_id: str, found: GatewayObject | None = None
) -> None:
    if operation.acknowledged_at is None:
        operation.acknowledged_at = tx.now
        # Sent under one key id and seen under another, it shows that both are one account.
        # Another payment that merely has the same external_id shows nothing of the kind.
        is_ours = found is None or mismatch(operation, found) is None
        operation.acknowledged_key_id = (is_ours and operation.doubt_key_id) or key_id
        operation.proof = None
    if found and found.external_id == operation.external_id and operation.gateway_id is None:
        operation.gateway_id = found.id
        index(tx, operation.id, found.id)


def remember_reply(operation: OperationRow, reply: Reply) -> None:
    operation.trace_id = reply.trace_id or operation.trace_id
    if reply.is_problem:
        operation.problem = reply.body


def spend_key(operation: OperationRow, gateway: Gateway, reply: Reply) -> None:
    """After these replies to a send, the key can never create the payment."""
    if reply.verdict is Verdict.KEY_REUSED:
        operation.key_state = KeyState.REUSED
    elif reply.verdict is Verdict.REFUSED:
        operation.key_state, operation.refusal_code = KeyState.REFUSED, reply.cause
        operation.refusal_is_correctable = gateway.profile.is_correctable_fault(
            reply.invalid_fields
        )

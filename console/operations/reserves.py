"""The platform's answer on a reserve: for a reissue, or for a withdrawal after a restore."""

from console.domain.actors import By
from console.domain.causes import Cause
from console.domain.guards import GATEWAY_MISSING
from console.domain.history import Happening
from console.domain.refusals import Refused, refusal
from console.domain.reserves import Reserve
from console.domain.rules import Rules
from console.domain.states import CLOSED, CancelState, Origin, State
from console.domain.text import N_
from console.operations import effects
from console.runtime import Runtime
from console.store.changes import hold_reserve, move, note
from console.store.rows import existing
from console.store.tables.approvals import ApprovalRequest
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.progress import advance, void_request
from console.tracking.schedule import start_sending

_NOT_WANTED = refusal(
    "reserve_not_wanted", N_("This operation is not waiting for a reserve. Undo any new hold.")
)
_ALREADY_FUNDED = refusal(
    "reserve_confirmed", N_("The reserve was confirmed, and the payment may have been sent.")
)


def answer(runtime: Runtime, operation_id: str, *, reserved: bool, by: By) -> OperationRow:
    """Repeating an answer changes nothing."""
    with runtime.store.write() as tx:
        operation = existing(tx, OperationRow, operation_id)
        if operation.gateway not in runtime.gateways:
            raise Refused(GATEWAY_MISSING)
        rules = runtime.gateways[operation.gateway].rules
        was_funded = operation.reserve_held_at is not None
        if not _is_waiting(operation):
            if reserved and not was_funded:
                raise Refused(_NOT_WANTED)
            if not reserved and (was_funded or operation.origin is not Origin.REISSUED):
                raise Refused(_ALREADY_FUNDED if was_funded else _NOT_WANTED)
        elif reserved:
            confirm(tx, operation, rules, by)
        elif operation.cancel is not CancelState.APPROVED:
            _decline(tx, operation, rules, by)
        return operation


def _is_waiting(operation: OperationRow) -> bool:
    if operation.state is State.AWAITING_RESERVE:
        return operation.cancel is not CancelState.APPROVED
    return operation.reserve_unconfirmed and operation.state not in CLOSED


def confirm(tx: Transaction, operation: OperationRow, rules: Rules, by: By) -> None:
    if operation.reserve is Reserve.NONE:
        hold_reserve(tx, operation)
    operation.reserve_unconfirmed = False
    note(tx, operation, Happening.RESERVE_CONFIRMED, by)
    if operation.state is State.AWAITING_RESERVE:
        move(tx, operation, State.SENDING, None)
        start_sending(tx, operation, rules.max_attempts)
    advance(tx, operation, rules)


def _decline(tx: Transaction, operation: OperationRow, rules: Rules, by: By) -> None:
    """It is cancelled like any other: at once if it was never sent, else only on proof."""
    if operation.state is State.CONFLICT:
        raise Refused(_ALREADY_FUNDED)
    if operation.open_approval_id:
        request = tx.get_one(ApprovalRequest, operation.open_approval_id)
        void_request(tx, operation, request, Cause.RESERVE_DECLINED)
    operation.cause = Cause.RESERVE_DECLINED
    effects.cancel(tx, operation, rules, by)

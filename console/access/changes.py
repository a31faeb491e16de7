"""Changes to access that wait for an approval."""

from console.runtime import Runtime
from console.store.tables.approvals import ApprovalRequest
from console.store.transaction import Transaction


def carry_out(tx: Transaction, runtime: Runtime, request: ApprovalRequest) -> None:
    raise NotImplementedError(request.action)

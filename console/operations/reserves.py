"""The platform's answer on the reserve of a reissue, or of a withdrawal after a restore."""

from console.domain.actors import By
from console.domain.refusals import Refused
from console.lifecycle.guards import GATEWAY_MISSING
from console.lifecycle.inputs import ReserveAnswered
from console.runtime import Runtime
from console.store.rows import existing
from console.store.tables.operations import OperationRow
from console.tracking.changes import change


def answer(runtime: Runtime, operation_id: str, *, reserved: bool, by: By) -> OperationRow:
    """Repeating an answer changes nothing."""
    with runtime.store.write() as tx:
        operation = existing(tx, OperationRow, operation_id)
        if operation.gateway not in runtime.gateways:
            raise Refused(GATEWAY_MISSING)
        change(tx, runtime.gateways[operation.gateway], operation, ReserveAnswered(by, reserved))
        return operation

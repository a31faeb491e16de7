"""Cancelling at the gateway. Only the gateway's word makes it cancelled."""

from http import HTTPStatus

from console.domain.backoff import resend_wait_s
from console.domain.clock import after
from console.domain.history import Purpose
from console.domain.keys import cancel_key_in_round
from console.domain.replies import Reply, Verdict
from console.domain.rules import Rules
from console.domain.states import CancelState
from console.gateway import Gateway
from console.store.tables.operations import OperationRow
from console.store.terms import index
from console.store.transaction import Transaction
from console.tracking.calls import Call
from console.tracking.doubt import remember_reply
from console.tracking.follow import follow
from console.tracking.progress import cancel_is_too_late
from console.tracking.schedule import look_now, poll_later

_WORTH_REPEATING = (Verdict.NOT_SENT, Verdict.RATE_LIMITED, Verdict.INCONCLUSIVE)


def cancel_call(
    tx: Transaction, gateway: Gateway, operation: OperationRow, gateway_id: str
) -> Call:
    key = cancel_key_in_round(operation.cancel_key, operation.refused_cancels)
    index(tx, operation.id, key)
    request = gateway.cancel(operation.kind, gateway_id, key)
    return Call(Purpose.CANCEL, request, operation.id, operation.external_id, gateway_id)


def settle_cancel(tx: Transaction, operation: OperationRow, rules: Rules, reply: Reply) -> None:
    """Where it ends without an answer, the next look-up that finds it open starts it again."""
    remember_reply(operation, reply)
    operation.failures += 1
    if reply.verdict is Verdict.ACKNOWLEDGED:
        operation.look_at = None
        follow(tx, operation, rules, reply.objects)
    elif reply.verdict in _WORTH_REPEATING and operation.failures < rules.max_attempts:
        wait_s = resend_wait_s(rules, operation.failures, reply.retry_after_s, tx.random)
        operation.cancel_at = after(tx.now, wait_s)
    elif reply.verdict in (Verdict.REFUSED, Verdict.KEY_REUSED):
        operation.refused_cancels += 1
        # A 404 says nothing of the object: the gateway lags, or the key is another account's.
        too_late = reply.verdict is Verdict.REFUSED and reply.status != HTTPStatus.NOT_FOUND
        if too_late and operation.cancel is CancelState.APPROVED:
            cancel_is_too_late(tx, operation, reply.cause)
            look_now(tx, operation)
    poll_later(tx, operation, rules)

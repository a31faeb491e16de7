"""What a reply to a send means. A refusal answers one attempt, not the operation."""

from console.domain.backoff import resend_wait_s
from console.domain.clock import after
from console.domain.evidence import mismatch
from console.domain.replies import Reply, Verdict
from console.domain.rules import Rules
from console.domain.states import ClosedBy, State
from console.gateway import Gateway
from console.store.changes import move
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.doubt import (
    acknowledge,
    add_doubt,
    may_exist,
    remember_reply,
    restart_quiet_period,
    spend_key,
)
from console.tracking.follow import follow
from console.tracking.progress import stop_sending
from console.tracking.schedule import look_now, poll_later


def settle_send(tx: Transaction, operation: OperationRow, gateway: Gateway, reply: Reply) -> None:
    rules = gateway.rules
    remember_reply(operation, reply)
    spend_key(operation, gateway, reply)
    if reply.doubtful:
        add_doubt(operation, rules.key_id, tx.now)

    if reply.verdict.acknowledges:
        _acknowledged(tx, operation, rules, reply)
    elif reply.verdict is Verdict.REFUSED and not may_exist(operation):
        move(tx, operation, State.REFUSED, reply.cause, closed_by=ClosedBy.REFUSAL)
    elif reply.verdict in (Verdict.REFUSED, Verdict.KEY_REUSED, Verdict.UNAUTHORIZED):
        stop_sending(tx, operation, reply.cause)
    else:
        retry_later(tx, operation, rules, reply)
    poll_later(tx, operation, rules)


def retry_later(tx: Transaction, operation: OperationRow, rules: Rules, reply: Reply) -> None:
    """With no attempt left it is looked up first, and is unknown only if that does not find it."""
    operation.cause = reply.cause
    operation.failures += 1
    if reply.retry_after_s is not None:
        operation.not_before = after(tx.now, reply.retry_after_s)
    if operation.sends_left > 0:
        wait_s = resend_wait_s(rules, operation.failures, reply.retry_after_s, tx.random)
        operation.send_at = after(tx.now, wait_s)
    else:
        look_now(tx, operation)


def _acknowledged(tx: Transaction, operation: OperationRow, rules: Rules, reply: Reply) -> None:
    found = reply.objects[0] if reply.objects else None
    operation.look_at = None
    clashes = reply.verdict is Verdict.DUPLICATE and found and mismatch(operation, found)
    if clashes and not may_exist(operation):
        operation.refusal_code = reply.cause  # the id is another payment's; ours was never created
    # `existing` is only compared; its status is fetched.
    if found and (reply.verdict is Verdict.ACKNOWLEDGED or clashes):
        follow(tx, operation, rules, [found])
        if reply.replayed:
            look_now(tx, operation, owed=1)  # a replay shows the object as it first was
    else:
        acknowledge(tx, operation, rules.key_id, found)
    if reply.verdict is Verdict.ACCEPTED:
        restart_quiet_period(operation, tx.now)  # queued at the gateway, perhaps not yet visible
    if operation.state is State.SENDING:
        stop_sending(tx, operation, None)

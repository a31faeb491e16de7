"""The look-ups that must come before a retry, a reissue, or a send under another key id."""

from sqlalchemy.orm import Session

from console.domain.absence import Control, account_may_differ, is_clean_list
from console.domain.backoff import resend_wait_s
from console.domain.causes import Cause
from console.domain.clock import after
from console.domain.evidence import is_live
from console.domain.history import Purpose
from console.domain.replies import Reply
from console.domain.rules import Rules
from console.domain.states import GIVEN_BACK, State
from console.gateway import Gateway
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.calls import Call, Result
from console.tracking.controls import control_calls, control_in
from console.tracking.follow import follow, notice, objects_of
from console.tracking.progress import stop_sending
from console.tracking.schedule import poll_later

# The send normally follows at once; after a longer hold, what was seen is no longer fresh.
_FRESH_S = 60


def predecessors(session: Session, operation: OperationRow) -> list[OperationRow]:
    chain = []
    while operation.predecessor_id:
        operation = session.get_one(OperationRow, operation.predecessor_id)
        chain.append(operation)
    return chain


def has_live_predecessor(tx: Transaction, operation: OperationRow) -> bool:
    return any(earlier.state not in GIVEN_BACK for earlier in predecessors(tx, operation))


def needs_clearance(tx: Transaction, operation: OperationRow, rules: Rules) -> bool:
    fresh_until = operation.cleared_at and after(operation.cleared_at, rules.lease_s + _FRESH_S)
    if fresh_until and tx.now <= fresh_until and operation.cleared_key_id == rules.key_id:
        return False
    return bool(
        operation.look_before_send
        or operation.predecessor_id
        or account_may_differ(operation, rules)
    )


def look_up_call(gateway: Gateway, about: OperationRow, purpose: Purpose = Purpose.LOOKUP) -> Call:
    request = gateway.look_up(about.kind, about.external_id)
    return Call(purpose, request, about.id, about.external_id, about.gateway_id)


def clearance_calls(tx: Transaction, gateway: Gateway, operation: OperationRow) -> list[Call]:
    calls = [
        look_up_call(gateway, earlier, Purpose.PREDECESSOR)
        for earlier in predecessors(tx, operation)
    ]
    if account_may_differ(operation, gateway.rules):
        calls += [look_up_call(gateway, operation), *control_calls(tx, gateway, operation)]
    elif operation.look_before_send:
        calls.append(look_up_call(gateway, operation))
    return calls


def settle_clearance(
    tx: Transaction, operation: OperationRow, rules: Rules, result: Result
) -> None:
    predecessor_is_live = _notice_predecessors(tx, rules, result)
    for _call, reply in result.of(Purpose.LOOKUP):
        if found := objects_of(reply, operation.external_id):
            follow(tx, operation, rules, found)
    # Its own look-up may fail: the same key is safe to send either way.
    needed = result.of(Purpose.PREDECESSOR) + result.of(Purpose.CONTROL)
    unclear = [reply for _call, reply in needed if not is_clean_list(reply)]

    if operation.state is not State.SENDING:
        poll_later(tx, operation, rules)
    elif predecessor_is_live:
        stop_sending(tx, operation, Cause.PREDECESSOR_LIVE)
    elif unclear:
        _try_again(tx, operation, rules, unclear[0])
    elif account_may_differ(operation, rules) and control_in(result) is not Control.FOUND:
        stop_sending(tx, operation, Cause.ACCOUNT_UNPROVED)
    else:
        operation.cleared_at, operation.cleared_key_id = result.claim.claimed_at, rules.key_id


def _notice_predecessors(tx: Transaction, rules: Rules, result: Result) -> bool:
    any_live = False
    for call, reply in result.of(Purpose.PREDECESSOR):
        found = objects_of(reply, call.external_id)
        if any(map(is_live, found)):
            notice(tx, tx.get_one(OperationRow, call.about_id), rules, found)
            any_live = True
    return any_live


def _try_again(tx: Transaction, operation: OperationRow, rules: Rules, reply: Reply) -> None:
    operation.failures += 1
    operation.cause = reply.cause or Cause.UNREADABLE_REPLY
    if operation.failures >= rules.max_attempts:
        stop_sending(tx, operation, operation.cause)
    else:
        wait_s = resend_wait_s(rules, operation.failures, reply.retry_after_s, tx.random)
        operation.send_at = after(tx.now, wait_s)

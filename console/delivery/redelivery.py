"""A person asks for an operation's events to be pushed again."""

from console.audit.record import attempting, record
from console.delivery.pushes import pushes_of
from console.domain.actors import Actor
from console.domain.refusals import Refused, refusal, role_refusal
from console.domain.text import N_
from console.runtime import Runtime
from console.store.rows import existing
from console.store.tables.operations import OperationRow

_WRONG_ROLE = role_refusal(N_("Only support and finance can redeliver events."))
_NOTHING = refusal("nothing_to_redeliver", N_("This address has no events of this operation."))


def redeliver(runtime: Runtime, actor: Actor, operation_id: str, endpoint: str) -> None:
    """If one waits, it is tried now. If none does, all go again, in order and with the same ids."""
    with attempting(runtime.store, actor, "redeliver", operation_id) as tx:
        existing(tx, OperationRow, operation_id)
        if not actor.may_act:
            raise Refused(_WRONG_ROLE)
        pushes = pushes_of(tx, endpoint, {operation_id})
        if not pushes or endpoint not in runtime.settings.webhooks:
            raise Refused(_NOTHING)
        waiting = [push for push in pushes if push.waiting_since]
        if not waiting:
            waiting = pushes
            for push in pushes:
                push.waiting_since = tx.now
        if not waiting[0].in_flight:
            waiting[0].due_at = tx.now
        record(tx, actor, "redeliver", operation_id, endpoint=endpoint, events=len(waiting))

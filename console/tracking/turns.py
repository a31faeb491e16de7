"""A worker's turn at the database: one commit takes in results and hands out new claims."""

from collections.abc import Sequence
from dataclasses import dataclass

from console.domain.states import Task
from console.gateway import Gateway
from console.lifecycle.inputs import Result
from console.store.store import Store
from console.store.tables.control import GatewayHealth
from console.store.transaction import Transaction
from console.tracking.breaker import count_send, health_of
from console.tracking.calls import Job
from console.tracking.claims import EXPIRED, claim, expire_leases, settle
from console.tracking.coverage import lapsed_sweeps, resume_polls
from console.tracking.due import due_now
from console.tracking.tallies import tally

_ANY_EXPIRED = EXPIRED.limit(1)


@dataclass(frozen=True, slots=True)
class Turn:
    results: Sequence[Result] = ()
    slots: int = 0  # how many more claims the worker has room for
    token_life_s: float = 0  # the longest that its client has been given


def has_work(store: Store, gateway: Gateway) -> bool:
    """Asked without the writer's lock, so an idle worker holds nobody up."""
    with store.read() as reading:
        values = {"gateway": gateway.name, "now": reading.now}
        return bool(
            due_now(reading, gateway, 1)
            or reading.scalar(_ANY_EXPIRED, values)
            or lapsed_sweeps(reading, gateway)
        )


def take_turn(store: Store, gateway: Gateway, turn: Turn) -> list[Job]:
    with store.write() as tx:
        health = health_of(tx, gateway.name)
        health.key_id = gateway.rules.key_id
        health.token_life_s = max(health.token_life_s, turn.token_life_s)
        resume_polls(tx, gateway)
        # Before the results, so that one that outran its lease is late even if nobody noticed.
        expire_leases(tx, gateway)
        if turn.results:
            _settle(tx, gateway, health, turn.results)
        tx.flush()
        due = due_now(tx, gateway, turn.slots) if turn.slots > 0 else {}
        return claim(tx, gateway, due) if due else []


def _settle(
    tx: Transaction, gateway: Gateway, health: GatewayHealth, results: Sequence[Result]
) -> None:
    for result in settle(tx, gateway, results):
        if result.claim.task is Task.SEND:
            count_send(tx, health, gateway.rules, result.claim, result.replies[0])
    ended = (zip(result.claim.calls, result.replies, strict=True) for result in results)
    tally(tx, gateway.name, ((call.purpose, reply) for pairs in ended for call, reply in pairs))

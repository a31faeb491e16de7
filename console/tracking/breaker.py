"""One breaker per gateway, shared by all workers. It holds sends; look-ups and cancels go on."""

from console.domain.backoff import resend_wait_s
from console.domain.clock import after
from console.domain.replies import Reply, Verdict
from console.domain.rules import Rules
from console.domain.states import Kind
from console.gateway import Gateway, Request
from console.lifecycle.inputs import Claim
from console.store.store import Store
from console.store.tables.control import Breaker, GatewayHealth, HoldReason
from console.store.transaction import Transaction
from console.tracking.holds import place_hold

# Fewer could be one bad operation or one customer; five different ones are the gateway.
RUN_LENGTH = 5
_FAILURES = (Verdict.NOT_SENT, Verdict.INCONCLUSIVE, Verdict.UNAUTHORIZED)


def health_of(tx: Transaction, gateway: str) -> GatewayHealth:
    health = tx.get(GatewayHealth, gateway)
    if health is None:
        health = GatewayHealth(
            gateway=gateway,
            breaker=Breaker.CLOSED,
            probes=0,
            allowance=0,
            failing=[],
            balance_refusals=0,
            token_life_s=0,
        )
        tx.add(health)
    return health


def count_send(
    tx: Transaction, health: GatewayHealth, rules: Rules, claim: Claim, reply: Reply
) -> None:
    if reply.verdict is Verdict.RATE_LIMITED:
        return  # often one customer's limit, so it says nothing either way
    if reply.verdict in _FAILURES:
        _count_failure(tx, health, rules, claim.operation_id, reply)
        return
    _count_answer(health, rules)
    if claim.kind is Kind.WITHDRAWAL:
        _count_balance(tx, health, rules, reply)


def _count_failure(
    tx: Transaction, health: GatewayHealth, rules: Rules, operation_id: str, reply: Reply
) -> None:
    if health.breaker is Breaker.OPEN:
        return
    if operation_id not in health.failing:
        health.failing = [*health.failing, operation_id]
    trial_failed = health.breaker is Breaker.RAMPING and health.allowance == 1
    if trial_failed or len(health.failing) >= RUN_LENGTH:
        health.breaker, health.cause, health.failing = Breaker.OPEN, reply.cause, []
        health.opened_at = health.opened_at or tx.now
        _probe_later(tx, health, rules, None)


def _count_answer(health: GatewayHealth, rules: Rules) -> None:
    health.failing = []
    if health.breaker is Breaker.RAMPING:
        # One more per answer doubles the sends in flight with each round trip.
        health.allowance += 1
        health.probes = 0
        if health.allowance >= rules.max_in_flight:
            health.breaker, health.cause, health.opened_at = Breaker.CLOSED, None, None


def _count_balance(tx: Transaction, health: GatewayHealth, rules: Rules, reply: Reply) -> None:
    if reply.verdict.acknowledges:
        health.balance_refusals = 0
    elif reply.cause in rules.balance_codes and not reply.replayed:
        health.balance_refusals += 1
        if health.balance_refusals >= RUN_LENGTH:
            health.balance_refusals = 0
            place_hold(tx, HoldReason.BALANCE, health.gateway, Kind.WITHDRAWAL)


def _probe_later(
    tx: Transaction, health: GatewayHealth, rules: Rules, retry_after_s: float | None
) -> None:
    health.probes += 1
    # A probe is one cheap GET, and no Retry-After may keep every send waiting for hours.
    wait_s = retry_after_s and min(retry_after_s, rules.backoff_max_s)
    health.probe_at = after(tx.now, resend_wait_s(rules, health.probes, wait_s, tx.random))


def claim_probe(store: Store, gateway: Gateway) -> Request | None:
    """The read-only call to make now, if the breaker is open and it is this worker's turn."""

    def is_due(health: GatewayHealth | None) -> bool:
        if health is None or health.breaker is not Breaker.OPEN:
            return False
        return health.probe_at is None or health.probe_at <= store.clock()

    with store.read() as reading:
        if not is_due(reading.get(GatewayHealth, gateway.name)):
            return None
    with store.write() as tx:
        health = health_of(tx, gateway.name)
        if not is_due(health):
            return None
        health.probe_at = after(tx.now, gateway.rules.lease_s)
    return gateway.list(Kind.WITHDRAWAL, limit=1)


def settle_probe(store: Store, gateway: Gateway, reply: Reply) -> None:
    with store.write() as tx:
        health = health_of(tx, gateway.name)
        if health.breaker is not Breaker.OPEN:
            return
        # A refusal is an answer too: a profile whose list is wrong must not hold sends for ever.
        if reply.verdict in (Verdict.LISTED, Verdict.REFUSED):
            health.breaker, health.allowance, health.probe_at = Breaker.RAMPING, 1, None
        else:
            health.cause = reply.cause
            _probe_later(tx, health, gateway.rules, reply.retry_after_s)

"""Multiplying the seeds in SQL.

A clone has its own ids, times, amount, customer hash and search terms. Its sealed values are its
seed's: they have the right size and they open, but they still name the seed.
"""

import itertools
import uuid
from datetime import timedelta
from random import Random

_OPERATIONS_A_CUSTOMER = 5
_MOSTLY_STUCK = ["unknown"] * 3 + ["under review"] * 3 + ["overdue"] * 3 + ["conflict"]
_ONE_CALL = ["paid"] * 24 + ["refused"]
_TWO_CALLS = ["deposit paid"] * 9 + ["paid when sent again"]
# No worker may act on a clone, since the gateway has never heard of it.
_NEVER = "'2999-01-01 00:00:00.000000'"


def plan(seeds, count, *, stuck_every, end, days):
    """Spread evenly over the days before `end`. The closed ones keep attempts at 1.5 each."""
    random, attempts = Random(count), 0
    stuck, one, two = map(itertools.cycle, (_MOSTLY_STUCK, _ONE_CALL, _TWO_CALLS))
    customers = [random.randbytes(8).hex() for _ in range(count // _OPERATIONS_A_CUSTOMER + 1)]
    for number in range(count):
        closed = two if attempts < 1.5 * number else one
        seed = seeds[next(closed if number % stuck_every else stuck)]
        attempts += seed.attempt_count
        at = end - timedelta(days=days) * (1 - number / count)
        yield (
            seed.id,
            f"op_{int(at.timestamp() * 1000):012x}{random.randbytes(10).hex()}",
            seed.external_id,
            seed.external_id[:4] + str(uuid.UUID(bytes=random.randbytes(16))),
            f"{int((at - seed.created_at).total_seconds())} seconds",
            int(random.lognormvariate(9.5, 1.2)) + 100,
            random.randbytes(8).hex(),
            random.choice(customers),
        )


def clone(connection, planned):
    """The seeds' database is attached as `seeds`."""
    connection.execute(
        "CREATE TEMP TABLE plan (seed, id, old_name, name, shift, amount, salt, customer)"
    )
    connection.executemany("INSERT INTO plan VALUES (?, ?, ?, ?, ?, ?, ?, ?)", planned)
    (sequence,) = connection.execute("SELECT coalesce(max(sequence), 0) FROM events").fetchone()
    named = {name: f"replace(s.{name}, old_name, name)" for name in ("idempotency_key", "path")}
    salted = {name: _salted(name) for name in ("trace_id", "gateway_id", "end_to_end_id")}
    later = {name: f"iif(s.{name} IS NULL, NULL, {_NEVER})" for name in ("look_at", "check_due_at")}
    _copy(
        connection,
        "operations",
        named | salted | later,
        id="plan.id",
        external_id="name",
        cancel_key="replace(s.cancel_key, old_name, name)",
        amount_minor="amount",
        customer_key=_salted("customer_key", "customer"),
    )
    _copy(connection, "attempts", named | salted)
    _copy(connection, "changes", {})
    event_id = "'evt_' || substr(plan.id, 4, 28) || printf('%04x', s.sequence)"
    _copy(connection, "events", {}, id=event_id, sequence=f"{sequence} + row_number() OVER ()")
    term = (
        "CASE WHEN s.term = old_name THEN name "
        f"WHEN s.term LIKE '#%' THEN {_salted('term', 'customer')} ELSE {_salted('term')} END"
    )
    _copy(connection, "terms", {}, order="ORDER BY 1", term=term)
    connection.execute("DROP TABLE plan")


def _salted(column, salt="salt"):
    return f"substr(s.{column}, 1, 2) || {salt} || substr(s.{column}, 19)"


def _copy(connection, table, common, order="", **own):
    changed, values = common | own | {"operation_id": "plan.id"}, []
    for _, name, kind, *_ in connection.execute(f"PRAGMA table_info({table})"):
        shifted = f"datetime(substr(s.{name}, 1, 19), shift) || substr(s.{name}, 20)"
        values.append(changed.get(name, shifted if kind == "DATETIME" else f's."{name}"'))
    key = "id" if table == "operations" else "operation_id"
    connection.execute(
        f"INSERT INTO {table} SELECT {', '.join(values)} "
        f"FROM plan CROSS JOIN seeds.{table} s ON s.{key} = seed {order}"
    )

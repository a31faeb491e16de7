"""Durable sends a second, against loops that store nothing and against a task queue."""

import sqlite3
import uuid
from contextlib import closing
from functools import partial
from statistics import median

from tests.benchmarks import installation, senders
from tests.benchmarks.children import child, receive
from tests.benchmarks.results import Row, at_least, interleaved
from tests.benchmarks.stub_gateway import stub_gateway

_SENDS, _ROUNDS = 3000, 3
_SLOW_S, _SLOW_SENDS = 0.5, 20 * senders.IN_FLIGHT
_LOOPS = {
    "one sequential Client": senders.one_by_one,
    "one AsyncClient, 32 in flight": senders.one_async_client,
    "32 AsyncClients": senders.many_async_clients,
}


def instant_gateway(bench):
    count, processor_s = bench.scaled(_SENDS, at_least=300), []
    contenders = {name: partial(_peer, loop, count) for name, loop in _LOOPS.items()}
    contenders["huey"] = lambda: _peer(senders.huey, count, bench.scratch / f"{uuid.uuid4()}.db")
    contenders["ours"] = partial(_ours, bench, count, 0, processor_s)
    rates = interleaved(contenders, _ROUNDS)
    ours, fastest = rates["ours"], max(_LOOPS, key=rates.get)
    work = "Durable sends, instant gateway"

    def against(name):
        return f"{ours:,.0f}/s against {rates[name]:,.0f}/s", ours / rates[name]

    yield at_least(0.5, work, f"the fastest bare httpx loop ({fastest})", *against(fastest))
    for name in _LOOPS:
        if name != fastest:
            figure, ratio = against(name)
            yield Row(f"… against {name}", "", figure, f"{ratio:.2f}×")
    yield at_least(1.0, work, "huey", *against("huey"))
    yield Row("… the worker's processor time", "", f"{median(processor_s) * 1000:.2f} ms a send")


def slow_gateway(bench):
    count = bench.scaled(_SLOW_SENDS, at_least=4 * senders.IN_FLIGHT)
    count -= count % senders.IN_FLIGHT
    rate, ceiling = _ours(bench, count, _SLOW_S, []), senders.IN_FLIGHT / _SLOW_S
    work = "Durable sends, 500 ms gateway, 32 in flight"
    yield at_least(0.9, work, f"the {ceiling:.0f}/s that allows", f"{rate:.1f}/s", rate / ceiling)


def _peer(sender, count, *more):
    bodies = installation.withdrawals(count)
    with stub_gateway(count) as stub, child(sender, stub.base_url, bodies, *more):
        return count / stub.seconds()


def _ours(bench, count, delay_s, processor_s):
    database, bodies = bench.writable, installation.withdrawals(count)
    with stub_gateway(count, delay_s) as stub:
        settings = installation.settings_for(database, stub.base_url)
        installation.submit(settings, bodies)
        with child(senders.worker, settings, bench.scratch / "worker.log") as pipe:
            seconds = stub.seconds()
            pipe.send("stop")
            processor_s.append(receive(pipe) / count)
    check_paid_once(database, bodies)
    return count / seconds


def check_paid_once(database, bodies):
    query = "SELECT state, reserve, attempt_count FROM operations WHERE external_id = ?"
    with closing(sqlite3.connect(database)) as connection:
        endings = {connection.execute(query, [id_]).fetchone() for id_, _ in bodies}
    assert endings == {("succeeded", "captured", 1)}, endings

"""Fifty people at the pages, before and while the worker drains a backlog."""

import asyncio
import os
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from random import Random
from statistics import quantiles

import httpx

from console.application import create_app
from console.runtime import open_runtime
from tests.benchmarks import installation
from tests.benchmarks.children import PATIENCE_S
from tests.benchmarks.console_site import sign_in
from tests.benchmarks.pages import picks_from
from tests.benchmarks.results import Row, at_most
from tests.benchmarks.sends import check_paid_once
from tests.benchmarks.stub_gateway import stub_gateway
from tests.support.processes import PAYOPS, ROOT

_SERVE = ("serve", "--port", "0")
_PEOPLE, _BACKLOG, _IDLE_S = 50, 10_000, 20
_PAUSE_S = 2  # between a person's pages, on average; an open page polls every 5 s


def while_draining(bench):
    count = bench.scaled(_BACKLOG, at_least=1000)
    people = _people(installation.settings_for(bench.writable, installation.UNUSED_GATEWAY))
    browse = partial(_browse, people, picks_from(bench.writable, 1000))
    with _payops(bench, installation.UNUSED_GATEWAY, *_SERVE, "--no-worker") as url:
        browse(url, _for(2 * _PAUSE_S))  # compiles the templates
        idle, errors = browse(url, _for(bench.scaled(_IDLE_S, at_least=5)))
        with _backlog(bench, count) as (stub, is_over), _payops(bench, stub.base_url, "worker"):
            apart, more_errors = browse(url, is_over)
    with _backlog(bench, count) as (stub, is_over), _payops(bench, stub.base_url, *_SERVE) as url:
        together, last_errors = browse(url, is_over)
    errors += more_errors + last_errors
    work = f"{_PEOPLE} signed-in users while the worker drains {count:,}"
    figure = f"{len(errors)} in {len(idle + apart + together):,} requests"
    yield Row(work, "no error", ", ".join([figure, *sorted(set(errors))]), "", not errors)
    for name, busy in (("`payops serve` alone", together), ("`payops worker` apart", apart)):
        p95, usual = (quantiles(times, n=20)[-1] for times in (busy, idle))
        figure = f"{p95:.0f} ms against {usual:.0f} ms"
        yield at_most(5, f"… their p95, {name}", "idle", figure, p95 / usual)


@contextmanager
def _backlog(bench, count):
    """Gives the gateway, and a test of whether it has been sent everything."""
    bodies, is_late = installation.withdrawals(count), _for(PATIENCE_S)
    with stub_gateway(count) as stub:
        installation.submit(installation.settings_for(bench.writable, stub.base_url), bodies)
        yield stub, lambda: stub.is_done() or is_late()
    check_paid_once(bench.writable, bodies)


def _people(settings):
    runtime = open_runtime(settings)
    app = create_app(runtime)
    people = [sign_in(app, f"support{number}@payops.example") for number in range(_PEOPLE)]
    runtime.store.close()
    return people


@contextmanager
def _payops(bench, base_url, *command):
    """Gives the last word of its greeting, which for a server is its address."""
    config = installation.write_config(bench.scratch, bench.writable, base_url)
    with (
        config.with_name("payops.log").open("a") as log,
        subprocess.Popen(
            [sys.executable, "-c", PAYOPS, *command],
            cwd=ROOT,
            env=os.environ | {"PAYOPS_CONFIG": str(config)},
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def _for(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def _browse(people, picks, url, is_over):
    """Gives each request's milliseconds, and what went wrong."""
    times, errors = [], []
    options = {"base_url": url, "trust_env": False, "timeout": 30}
    options["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    async def person(cookie, token):
        random = Random(cookie)
        async with httpx.AsyncClient(headers={"Cookie": cookie}, **options) as client:
            for method, path, form, status in _round(random, picks, token):
                await asyncio.sleep(random.uniform(0, 2 * _PAUSE_S))
                if is_over():
                    return
                began = time.perf_counter()
                try:
                    answer = (await client.request(method, path, data=form)).status_code
                except httpx.HTTPError as error:
                    answer = type(error).__name__
                times.append((time.perf_counter() - began) * 1000)
                if answer != status:
                    errors.append(str(answer))

    async def everybody():
        await asyncio.gather(*(person(*each) for each in people))

    asyncio.run(everybody())
    return times, errors


def _round(random, picks, token):
    while True:
        id_, trace_id, _ = random.choice(picks)
        yield "GET", "/", None, 200
        yield "POST", "/search", {"q": trace_id, "csrf_token": token}, 303
        yield "GET", f"/operations/{id_}", None, 200

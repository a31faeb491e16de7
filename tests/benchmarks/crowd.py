"""Fifty people at the pages of `payops serve`, before and while its worker drains a backlog."""

import asyncio
import os
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager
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

_PEOPLE, _BACKLOG, _IDLE_S = 50, 10_000, 20
_PAUSE_S = 2  # between a person's pages, on average; an open page polls every 5 s


def while_draining(bench):
    count = bench.scaled(_BACKLOG, at_least=1000)
    bodies, picks = installation.withdrawals(count), picks_from(bench.writable, 1000)
    with stub_gateway(count) as stub:
        settings = installation.settings_for(bench.writable, stub.base_url)
        config = installation.write_config(bench.scratch, bench.writable, stub.base_url)
        people = _people(settings)
        with _serving(config) as url:
            _browse(url, people, picks, _for(2 * _PAUSE_S))  # compiles the templates
            idle, errors = _browse(url, people, picks, _for(bench.scaled(_IDLE_S, at_least=5)))
        installation.submit(settings, bodies)
        with _serving(config) as url:
            late = _for(PATIENCE_S)
            busy, more_errors = _browse(url, people, picks, lambda: stub.is_done() or late())
            rate = count / stub.seconds()
    check_paid_once(bench.writable, bodies)
    work, errors = (
        f"{_PEOPLE} signed-in users while the worker drains {count:,}",
        errors + more_errors,
    )
    figure = f"{len(errors)} in {len(idle) + len(busy):,} requests"
    yield Row(work, "no error", ", ".join([figure, *sorted(set(errors))]), "", not errors)
    p95, usual = (quantiles(times, n=20)[-1] for times in (busy, idle))
    yield at_most(5, "… their p95", "idle", f"{p95:.0f} ms against {usual:.0f} ms", p95 / usual)
    yield Row("… sends meanwhile", "", f"{rate:,.0f}/s")


def _people(settings):
    runtime = open_runtime(settings)
    app = create_app(runtime)
    people = [sign_in(app, f"support{number}@payops.example") for number in range(_PEOPLE)]
    runtime.store.close()
    return people


@contextmanager
def _serving(config):
    with (
        config.with_name("serve.log").open("a") as log,
        subprocess.Popen(
            [sys.executable, "-c", PAYOPS, "serve", "--port", "0"],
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


def _browse(url, people, picks, is_over):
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

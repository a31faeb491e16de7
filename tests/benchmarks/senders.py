"""The contenders in sending. Each makes the same signed POSTs, in a process of its own."""

import asyncio
import hashlib
import hmac
import os
import ssl
import sys
import threading
import time

import httpx

from console.cli.context import collect_garbage_less_often
from console.logs import configure_logging
from console.runtime import open_runtime
from console.worker.worker import worker_in_background
from tests.benchmarks.installation import KEY_ID, SECRET

IN_FLIGHT = 32
_PATH = "/withdrawals"


def _signed(key, body):
    at, nonce = str(int(time.time())), os.urandom(16).hex()
    text = "\n".join(("POST", _PATH, at, nonce, hashlib.sha256(body).hexdigest()))
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": key,
        "Dracma-Key-Id": KEY_ID,
        "Dracma-Timestamp": at,
        "Dracma-Nonce": nonce,
        "Dracma-Signature": hmac.digest(SECRET.encode(), text.encode(), "sha256").hex(),
    }
    return {"url": _PATH, "content": body, "headers": headers}


def _options(base_url):
    # An empty context: nothing here is https, and loading certificates 32 times is slow.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return {"base_url": base_url, "trust_env": False, "verify": tls, "timeout": 30}


def one_by_one(_pipe, base_url, bodies):
    with httpx.Client(**_options(base_url)) as client:
        for key, body in bodies:
            client.post(**_signed(key, body)).raise_for_status().json()


def one_async_client(_pipe, base_url, bodies):
    asyncio.run(_share(bodies, [httpx.AsyncClient(**_options(base_url))] * IN_FLIGHT))


def many_async_clients(_pipe, base_url, bodies):
    asyncio.run(_share(bodies, [httpx.AsyncClient(**_options(base_url)) for _ in range(IN_FLIGHT)]))


async def _share(bodies, clients):
    waiting = iter(bodies)

    async def send(client):
        for key, body in waiting:
            (await client.post(**_signed(key, body))).raise_for_status().json()

    await asyncio.gather(*map(send, clients))


def huey(pipe, base_url, bodies, file):
    from huey import SqliteHuey

    queue, own = SqliteHuey(filename=str(file), fsync=True, timeout=60), threading.local()

    @queue.on_startup()
    def connect():
        own.client = httpx.Client(**_options(base_url))

    @queue.task(retries=7)
    def send(key, body):
        return own.client.post(**_signed(key, body)).raise_for_status().json()

    for key, body in bodies:
        send(key, body)
    queue.create_consumer(workers=IN_FLIGHT, periodic=False).start()
    pipe.recv()


def worker(pipe, settings, log_file):
    """As `payops worker` runs it. Stops when told, and answers with the processor time it took."""
    sys.stderr = log_file.open("a")
    configure_logging(settings.log_level)
    runtime = open_runtime(settings)
    collect_garbage_less_often()
    began = time.process_time()
    with worker_in_background(runtime):
        pipe.recv()
    runtime.store.close()
    pipe.send(time.process_time() - began)

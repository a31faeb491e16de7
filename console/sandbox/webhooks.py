"""Webhooks: a hint, posted once, that an object has changed."""

import asyncio
import logging
from collections import deque

import httpx

from console.sandbox.payments import Payment
from console.sandbox.sandbox import Sandbox

_TICK_S = 0.05
_WAITING_AT_MOST = 10_000
_log = logging.getLogger(__name__)


def loopback_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ValueError(f"The webhook address is not a URL: {error}") from None
    is_loopback = url.scheme == "http" and url.host in ("127.0.0.1", "::1", "localhost")
    if not is_loopback or not 0 <= (url.port or 0) <= 65535:
        raise ValueError("The sandbox posts webhooks only to a port of http://127.0.0.1.")
    return url


async def post_webhooks(sandbox: Sandbox, url: httpx.URL) -> None:
    changed: deque[Payment] = deque(maxlen=_WAITING_AT_MOST)
    sandbox.watchers.append(changed.append)
    try:
        async with httpx.AsyncClient(trust_env=False) as client:
            while True:
                await asyncio.sleep(_TICK_S)
                sandbox.catch_up()  # objects settle even while nobody calls
                while changed:
                    payment = changed.popleft()
                    hint = {"id": payment.id, "external_id": payment.order.external_id}
                    try:
                        await client.post(url, json={"data": hint})
                    except httpx.HTTPError as error:
                        _log.warning("The webhook for %s was lost: %r", payment.id, error)
    finally:
        sandbox.watchers.remove(changed.append)

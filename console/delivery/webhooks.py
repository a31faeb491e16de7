"""Pushing events to one `[webhooks.NAME]`, signed as Standard Webhooks."""

import asyncio

import httpx
import structlog
from standardwebhooks import Webhook

from console.delivery.posting import open_client, post
from console.delivery.pushes import Outcome, Parcel, push_turn
from console.runtime import Runtime

log = structlog.get_logger()

MAX_IN_FLIGHT = 16  # per endpoint and worker
# How long a finished call waits for others, so that they share a commit.
_LINGER_S = 0.1


async def push_events(runtime: Runtime, name: str) -> None:
    """Until nothing is due. A call that hangs holds one slot, and the others go on."""
    parcels = await asyncio.to_thread(push_turn, runtime, name, [], MAX_IN_FLIGHT)
    if not parcels:
        return
    async with open_client() as client:
        calls: set[asyncio.Task[Outcome]] = set()
        try:
            while parcels or calls:
                calls |= {asyncio.create_task(_push(runtime, name, client, p)) for p in parcels}
                done, calls = await asyncio.wait(calls, timeout=_LINGER_S)
                outcomes, slots = [call.result() for call in done], MAX_IN_FLIGHT - len(calls)
                parcels = await asyncio.to_thread(push_turn, runtime, name, outcomes, slots)
        finally:
            for call in calls:
                call.cancel()  # its lease runs out, and it is pushed again
            await asyncio.gather(*calls, return_exceptions=True)


async def _push(runtime: Runtime, name: str, client: httpx.AsyncClient, parcel: Parcel) -> Outcome:
    endpoint, now = runtime.settings.webhooks[name], runtime.store.clock()
    signer = Webhook(endpoint.secret.get_secret_value())
    headers = {
        "webhook-id": parcel.event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(parcel.event_id, now, parcel.body.decode()),
    }
    posted = await post(
        client, endpoint.url, parcel.body, headers, now=now, lease_until=parcel.lease_until
    )
    if posted.problem:
        log.warning("push failed", endpoint=name, event_id=parcel.event_id, cause=posted.problem)
    return parcel, posted

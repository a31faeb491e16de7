"""A claim on an operation, the calls that it allows, and what they bring back."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from console.domain.history import Purpose
from console.domain.replies import Reply
from console.domain.states import Task
from console.gateway import GatewayClient, Request


@dataclass(frozen=True, slots=True)
class Call:
    purpose: Purpose
    request: Request
    # The operation that it asks about: this one, a control or a predecessor.
    about_id: str
    external_id: str
    gateway_id: str | None


@dataclass(frozen=True, slots=True)
class Claim:
    operation_id: str
    number: int
    errand: Task
    claimed_at: datetime
    lease_until: datetime
    first_attempt: int  # the calls are numbered from here
    calls: tuple[Call, ...]
    recording_id: str | None  # the approved outcome that this look-up is fresh for


@dataclass(frozen=True, slots=True)
class Result:
    claim: Claim
    replies: tuple[Reply, ...]  # one for each call

    def of(self, purpose: Purpose) -> list[tuple[Call, Reply]]:
        pairs = zip(self.claim.calls, self.replies, strict=True)
        return [(call, reply) for call, reply in pairs if call.purpose is purpose]


async def perform(client: GatewayClient, claim: Claim) -> Result:
    """Signed with the claim's time and bounded by its lease: a frozen worker cannot pay later."""
    calls = [
        client.call(call.request, signed_at=claim.claimed_at, not_after=claim.lease_until)
        for call in claim.calls
    ]
    replies = [await calls[0]] if len(calls) == 1 else await asyncio.gather(*calls)
    return Result(claim, tuple(replies))

"""A bad night at the `dracma` gateway: an outage, and then a secret rotated without notice."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from console.demo.samples import Sample
from console.demo.stage import Stage
from console.domain.actors import By
from console.domain.replies import Reply
from console.gateway import GatewayClient
from console.lifecycle.inputs import EarlierAttempt, Sent
from console.operations.intake import Submission, take_in
from console.sandbox import faults

GATEWAY = "dracma"
_BATCH = 100
_PLATFORM = By("demo-platform")


class Outage:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._sandbox, self._gateway = stage.sandboxes[GATEWAY], stage.runtime.gateways[GATEWAY]
        self.handed_over: list[Sample] = []
        self.held: list[Sample] = []

    def begin(self, count: int) -> None:
        """The platform's own connector gives up on `count` withdrawals and hands them over.

        One in five was paid all the same. One in seven comes without its bytes, so it can only be
        cancelled. Newer withdrawals go to the console to send, and its breaker holds them.
        """
        self.handed_over = [self._stage.samples.make(GATEWAY) for _ in range(count)]
        replies = asyncio.run(self._send_as_the_platform())
        self._sandbox.fail(faults.unavailable(), on="any", times=None)
        self._take_in(
            [
                self._hand_over(sample, reply, with_bytes=number % 7 > 0)
                for number, (sample, reply) in enumerate(
                    zip(self.handed_over, replies, strict=True)
                )
            ]
        )
        self.held = [self._stage.samples.make(GATEWAY) for _ in range(max(50, count // 20))]
        self._take_in([self._submission(sample) for sample in self.held])

    def rotate_secret(self) -> None:
        """The gateway is back, but refuses the console's secret."""
        self._sandbox.rotate_secret()
        self._sandbox.heal()

    def end(self) -> None:
        """Stands in for on-call putting the new secret in place: the two sides agree again."""
        self._sandbox.rotate_secret(self._gateway.settings.secret.get_secret_value())

    async def _send_as_the_platform(self) -> list[Reply]:
        paid = {sample.external_id for sample in self.handed_over[::5]}
        self._sandbox.pick_faults(
            lambda call: faults.unavailable(committed=call.external_id in paid)
        )
        replies: list[Reply] = []
        async with GatewayClient(self._gateway, clock=self._stage.clock) as client:
            for start in range(0, len(self.handed_over), 25):
                requests = [
                    self._gateway.create(sample.kind, sample.body, sample.external_id)
                    for sample in self.handed_over[start : start + 25]
                ]
                replies += await asyncio.gather(*map(client.call, requests))
        return replies

    def _submission(self, sample: Sample) -> Submission:
        payment = self._gateway.read_payment(sample.kind, sample.body)
        return Submission(self._gateway, sample.kind, payment, sample.body)

    def _hand_over(self, sample: Sample, reply: Reply, *, with_bytes: bool) -> Submission:
        now = self._stage.clock()
        attempts = [EarlierAttempt(now, reply)]
        sent = Sent(sample.external_id, self._gateway.rules.key_id, now, attempts)
        return replace(
            self._submission(sample), sent=sent, body=sample.body if with_bytes else None
        )

    def _take_in(self, submissions: Sequence[Submission]) -> None:
        runtime = self._stage.runtime
        for start in range(0, len(submissions), _BATCH):
            with runtime.store.write() as tx:
                take_in(tx, runtime, submissions[start : start + _BATCH], _PLATFORM)

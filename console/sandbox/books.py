"""Every object of every account, and the indexes that find them without a scan."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from console.sandbox.ledger import Ledger
from console.sandbox.payments import MOVED, PAID_STATUS, Order, Outcome, Payment
from console.sandbox.settings import Settings
from console.sandbox.timeline import Timeline


class Change(NamedTuple):
    position: int
    at: float
    version: int
    payment: Payment


class Books:
    def __init__(
        self, timeline: Timeline, random: Random, settings: Settings, ledger: Ledger
    ) -> None:
        self.ledger = ledger
        self.by_id: dict[str, Payment] = {}
        self.watchers: list[Callable[[Payment], object]] = []
        # How many objects a stalled index holds. A test's clock may not tick between two of them.
        self.indexed = 0
        self._timeline = timeline
        self._random = random
        self._settings = settings
        self._by_external_id: dict[tuple[str, str], list[Payment]] = {}
        self._changes: defaultdict[tuple[str, str, str | None], list[Change]] = defaultdict(list)
        self._position = 0
        self._changed_at = float("-inf")

    def find(self, kind: str, external_id: str, account: str | None = None) -> list[Payment]:
        found = self._by_external_id.get((kind, external_id), ())
        return [payment for payment in found if account in (None, payment.account)]

    def is_indexed(self, payment: Payment) -> bool:
        stalled_at = self._settings.index_stalled_at
        return (
            stalled_at is None or payment.created_at < stalled_at or payment.number < self.indexed
        )

    def add(self, account: str, order: Order, outcome: Outcome) -> Payment:
        payment = Payment(
            id=f"{order.kind[0]}_{self._random.getrandbits(96):024x}",
            number=len(self.by_id),
            account=account,
            order=order,
            amount_minor=outcome.amount_minor or order.amount_minor,
            pix_key=outcome.pix_key or order.pix_key,
            created_at=self._timeline.now,
            reasons=outcome.reasons,
            paid_amount=outcome.paid_amount,
        )
        self.by_id[payment.id] = payment
        self._by_external_id.setdefault((order.kind, order.external_id), []).append(payment)
        self.move(payment, outcome.status)

        def settle() -> None:
            if payment.version == 1:  # a cancel or a control has not come first
                self.move(payment, outcome.settles_to or PAID_STATUS[order.kind])

        if outcome.settle_after_s is not None:
            self._timeline.after(outcome.settle_after_s, settle)
        return payment

    def move(self, payment: Payment, status: str, returned_part: int | None = None) -> None:
        # Lists are searched by time, so a change never dates from before the last one.
        gateway_now = round(self._timeline.now + self._settings.clock_skew_s, 6)
        self._changed_at = max(self._changed_at, gateway_now)
        payment.status = status
        payment.version += 1
        payment.updated_at = self._changed_at
        if status in MOVED and payment.end_to_end_id is None:
            payment.end_to_end_id = f"E{self._random.getrandbits(124):031X}"
        self.ledger.follow(payment, self._timeline.now, returned_part)
        if returned_part or payment.refunded_amount:
            payment.refunded_amount = self.ledger.returned_of(payment)
        self._position += 1
        change = Change(self._position, payment.updated_at, payment.version, payment)
        for listed_under in (None, status):
            self._changes[payment.account, payment.order.kind, listed_under].append(change)
        if payment.version > 1 or status != "pending":
            for watcher in self.watchers:
                watcher(payment)

    def changed(
        self, account: str, kind: str, status: str | None, since: float, position: int
    ) -> Iterator[Change]:
        """Each object's latest change, oldest first, from a time and a position on."""
        changes = self._changes.get((account, kind, status), [])
        start = max(
            bisect_left(changes, since, key=lambda change: change.at),
            bisect_left(changes, position, key=lambda change: change.position),
        )
        for index in range(start, len(changes)):
            if changes[index].version == changes[index].payment.version:
                yield changes[index]

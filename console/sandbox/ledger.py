"""The sandbox's own record of money, over all accounts: the judge of every test."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from console.sandbox.payments import MOVED, RETURNED, UNPAID, Payment


@dataclass(frozen=True, slots=True)
class Entry:
    type: Literal["payment", "return"]
    kind: str
    external_id: str
    object_id: str
    account: str
    amount_minor: int
    at: datetime


class Ledger:
    def __init__(self, balance: int) -> None:
        self.balance = balance
        self.held = 0  # promised to open withdrawals
        self.entries: list[Entry] = []
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._holds: dict[str, int] = {}
        self._paid: dict[str, int] = {}
        self._returned: set[str] = set()

    def payments(self, external_id: str, kind: str = "withdrawal") -> int:
        """How many times money really moved. A return does not undo a payment."""
        return self._counts["payment", kind, external_id]

    def returns(self, external_id: str, kind: str = "withdrawal") -> int:
        return self._counts["return", kind, external_id]

    def follow(self, payment: Payment, now: float) -> None:
        """Move what the status implies. One object pays once and comes back once, at most."""
        self.held -= self._holds.pop(payment.id, 0)
        if payment.status in MOVED and payment.id not in self._paid:
            paid = payment.paid_amount
            self._paid[payment.id] = payment.amount_minor if paid is None else paid
            self._enter("payment", payment, now)
        if payment.status in RETURNED and payment.id not in self._returned:
            self._returned.add(payment.id)
            self._enter("return", payment, now)
        is_open = payment.id not in self._paid and payment.status not in UNPAID
        if is_open and payment.order.kind == "withdrawal":
            self._holds[payment.id] = payment.amount_minor
            self.held += payment.amount_minor

    def _enter(self, type: Literal["payment", "return"], payment: Payment, now: float) -> None:
        kind, external_id = payment.order.kind, payment.order.external_id
        amount = self._paid[payment.id]
        comes_in = (kind == "deposit") == (type == "payment")
        self.balance += amount if comes_in else -amount
        self._counts[type, kind, external_id] += 1
        at = datetime.fromtimestamp(now, UTC)
        self.entries.append(Entry(type, kind, external_id, payment.id, payment.account, amount, at))

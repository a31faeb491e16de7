"""The platform's books. After taking a hold, they change only by the console's events."""

from collections import Counter
from dataclasses import dataclass

from tests.simulator.tally import ensure

# The event, where the reserve must stand, and where it stands afterwards.
_RULE = {
    "reserve.captured": ("held", "captured"),
    "reserve.released": ("held", "released"),
    "reserve.refunded": ("captured", "refunded"),
}


@dataclass
class Order:
    """A deposit or withdrawal as the platform knows it."""

    kind: str
    external_id: str
    customer: str
    amount_minor: int
    chain: list  # it and its reissues, shared between them
    id: str | None = None  # the console's, once the platform has given it over
    state: str | None = None  # by the latest event
    reserve: str = "none"
    credited: bool = False


class Wallets:
    def __init__(self):
        self.change = Counter()  # of each customer's available balance

    def hold(self, order):
        order.reserve = "held"
        self.change[order.customer] -= order.amount_minor

    def undo_hold(self, order):
        order.reserve = "none"
        self.change[order.customer] += order.amount_minor

    def apply(self, order, event):
        if event in _RULE:
            before, afterwards = _RULE[event]
            about = f"{event} for {order.external_id}, whose reserve is {order.reserve}"
            ensure(order.reserve == before, "reserve events broke their rule", about)
            order.reserve = afterwards
            if afterwards != "captured":
                self.change[order.customer] += order.amount_minor
        elif event == "operation.succeeded" and order.kind == "deposit" and not order.credited:
            order.credited = True
            self.change[order.customer] += order.amount_minor

"""The objects that a gateway holds."""

from dataclasses import dataclass
from datetime import UTC, datetime

from console.sandbox.messages import Json

KINDS = ("deposit", "withdrawal")
PAID_STATUS = {"deposit": "paid", "withdrawal": "completed"}
RETURNED = frozenset({"returned", "refunded"})
MOVED = RETURNED | set(PAID_STATUS.values())
UNPAID = frozenset({"failed", "rejected", "expired", "cancelled"})
CANCELLABLE = frozenset({"pending", "under_review"})
MAX_AMOUNT_MINOR = 10**15 - 1


@dataclass(frozen=True, slots=True)
class Order:
    """What a create asks for. `body` is echoed in the object."""

    kind: str
    external_id: str
    amount_minor: int
    player: str
    document: str
    pix_key: str | None
    body: Json


@dataclass(frozen=True, slots=True)
class Outcome:
    """What becomes of a new object. `amount_minor` and `pix_key` make the gateway get it wrong."""

    status: str
    reasons: tuple[str, ...] = ()
    settle_after_s: float | None = None
    settles_to: str | None = None  # by default, paid
    paid_amount: int | None = None
    amount_minor: int | None = None
    pix_key: str | None = None


@dataclass(slots=True)
class Payment:
    id: str
    number: int  # how many objects came before it
    account: str
    order: Order
    amount_minor: int
    pix_key: str | None
    created_at: float
    created_by: tuple[str, bytes] | None = None  # the key and the request's fingerprint
    status: str = ""
    version: int = 0
    updated_at: float = 0
    reasons: tuple[str, ...] = ()
    paid_amount: int | None = None
    refunded_amount: int | None = None  # stated only once a part has come back
    end_to_end_id: str | None = None

    @property
    def amounts(self) -> dict[str, int]:
        """Those that the object states, by their names in it."""
        amounts = {
            "amount": self.amount_minor,
            "paid_amount": self.paid_amount,
            "refunded_amount": self.refunded_amount,
        }
        return {name: amount for name, amount in amounts.items() if amount is not None}

    def common_fields(self) -> Json:
        """The part of the object that both gateways write alike."""
        updated_at = datetime.fromtimestamp(self.updated_at, UTC).isoformat()
        fields = self.order.body | {
            "id": self.id,
            "status": self.status,
            "version": self.version,
            "updated_at": updated_at.replace("+00:00", "Z"),
        }
        if self.reasons:
            fields["decision"] = {"reasons": list(self.reasons)}
        if self.end_to_end_id:
            fields["end_to_end_id"] = self.end_to_end_id
        return fields

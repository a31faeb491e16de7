"""What the gateway shows under an operation's external_id, beyond the payment that is booked."""

from collections.abc import Sequence

from console.domain.causes import Cause
from console.lifecycle.operation import Shown


def unbooked_minor(shown: Sequence[Shown], paid_minor: int | None) -> int:
    """What its twins paid and kept, where only `paid_minor` is booked."""
    twins = [each for each in shown if each.paid_minor and not each.is_strangers]
    if not paid_minor or paid_minor >= sum(each.paid_minor or 0 for each in twins):
        return 0
    booked = next((each for each in twins if each.paid_minor == paid_minor), None)
    others = [each for each in twins if booked and each is not booked]
    return sum((each.paid_minor or 0) - each.returned_minor for each in others)


def is_same_customers(shown: Shown) -> bool:
    """Another payment, but for this customer and PIX key: those are compared before the amount."""
    return shown.is_strangers and shown.mismatch in (Cause.AMOUNT_MISMATCH, Cause.CURRENCY_MISMATCH)


def shows_only_others(shown: Sequence[Shown]) -> bool:
    return bool(shown) and all(each.is_strangers for each in shown)


def own_gateway_id(shown: Sequence[Shown], gateway_id: str | None) -> str | None:
    """The stored id is that of the first object seen, which may be another payment."""
    if any(each.id == gateway_id and each.is_strangers for each in shown):
        return next((each.id for each in shown if not each.is_strangers), None)
    return gateway_id

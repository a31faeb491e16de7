"""What the platform must do with a customer's money when an operation closes."""

from dataclasses import dataclass
from enum import StrEnum

from console.domain.states import UNPAID, Kind, State

RESERVE_REQUESTED = "reserve.requested"
RESERVE_CAPTURED = "reserve.captured"
LEDGER_CORRECTION = "ledger.correction"


class Reserve(StrEnum):
    NONE = "none"
    HELD = "held"
    CAPTURED = "captured"
    RELEASED = "released"
    REFUNDED = "refunded"


@dataclass(frozen=True, slots=True)
class Entry:
    event: str
    reserve: Reserve  # once the event has been applied


_CAPTURE = Entry(RESERVE_CAPTURED, Reserve.CAPTURED)
_RELEASE = Entry("reserve.released", Reserve.RELEASED)
_REFUND = Entry("reserve.refunded", Reserve.REFUNDED)


def net_minor(kind: Kind, paid_minor: int | None, returned_minor: int) -> int:
    """An operation's whole effect on the customer's balance."""
    kept = (paid_minor or 0) - returned_minor
    return kept if kind is Kind.DEPOSIT else -kept


def entries_for(
    kind: Kind, reserve: Reserve, outcome: State, *, previous: State | None, corrected: bool
) -> tuple[Entry, ...]:
    """The events that take the platform's ledger from where it stands to `outcome`.

    Each reserve event happens once at most. Whatever goes against one is a correction.
    """
    if kind is Kind.DEPOSIT:
        changes_sides = (previous is State.SUCCEEDED) != (outcome is State.SUCCEEDED)
        # A first outcome, and an ordinary return, are told by the state's own event.
        told = previous is None or (outcome is State.RETURNED and not corrected)
        return (Entry(LEDGER_CORRECTION, reserve),) if changes_sides and not told else ()
    if reserve is Reserve.HELD:
        if outcome in UNPAID:
            return (_RELEASE,)
        return (_CAPTURE,) if outcome is State.SUCCEEDED else (_CAPTURE, _REFUND)
    if (reserve is Reserve.CAPTURED) == (outcome is State.SUCCEEDED):
        return ()
    if outcome is State.SUCCEEDED:
        return (Entry(LEDGER_CORRECTION, Reserve.CAPTURED),)
    if outcome is State.RETURNED:
        return (Entry(LEDGER_CORRECTION, Reserve.REFUNDED) if corrected else _REFUND,)
    return (Entry(LEDGER_CORRECTION, Reserve.RELEASED),)

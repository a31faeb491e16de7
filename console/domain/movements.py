"""What each of an operation's events did to the customer's balance, and by how much."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from itertools import zip_longest
from typing import NamedTuple

from console.domain.reserves import LEDGER_CORRECTION, RESERVE_CAPTURED
from console.domain.states import CLOSED, Kind, State

_OUTCOME_EVENTS = frozenset(f"operation.{state}" for state in CLOSED)


class Reason(Enum):
    CAPTURED = auto()
    PAID_SHORT = auto()  # the rest of the reserve goes back
    PAID_OVER = auto()
    RELEASED = auto()
    CREDITED = auto()
    RETURNED = auto()
    PART_RETURNED = auto()
    # The rest go against what the platform was told before.
    PAID_AFTER_ALL = auto()
    UNPAID_AFTER_ALL = auto()
    RETURNED_AFTER_ALL = auto()
    RAISED = auto()
    LOWERED = auto()


class Told(NamedTuple):
    """An event, by the names of its columns."""

    type: str
    created_at: datetime
    state: State
    paid_minor: int | None
    returned_minor: int


class Movement(NamedTuple):
    reason: Reason
    amount_minor: int  # without a sign
    at: datetime


def movements(kind: Kind, asked_minor: int, events: Sequence[Told]) -> Iterator[Movement]:
    """`events` are all of one operation's, oldest first."""
    paid = kept = 0  # as the platform's books have them
    has_outcome = False
    for event, following in zip_longest(events, events[1:]):
        at, now_paid = event.created_at, event.paid_minor or 0
        now_kept = now_paid - event.returned_minor
        if event.type == RESERVE_CAPTURED:
            paid = kept = now_paid
            yield Movement(Reason.CAPTURED, min(paid, asked_minor), at)
            if paid != asked_minor:
                reason = Reason.PAID_SHORT if paid < asked_minor else Reason.PAID_OVER
                yield Movement(reason, abs(paid - asked_minor), at)
        elif event.type == "reserve.released":
            yield Movement(Reason.RELEASED, asked_minor, at)
        elif event.type == "reserve.refunded":
            yield Movement(Reason.RETURNED, kept, at)
            kept = 0
        elif event.type == LEDGER_CORRECTION:
            if now_kept != kept:
                reason = _corrected(event.state, kept, now_kept, is_same_payment=now_paid == paid)
                yield Movement(reason, abs(now_kept - kept), at)
            paid, kept = now_paid, now_kept
        elif kind is Kind.DEPOSIT and event.type in _OUTCOME_EVENTS:
            if not has_outcome and now_paid:
                paid = kept = now_paid
                yield Movement(Reason.CREDITED, paid, at)
            is_corrected = following is not None and following.type == LEDGER_CORRECTION
            if event.state is State.RETURNED and kept and not is_corrected:
                yield Movement(Reason.RETURNED, kept, at)
                kept = 0
            has_outcome = True


def _corrected(state: State, kept: int, now_kept: int, *, is_same_payment: bool) -> Reason:
    if not kept:
        return Reason.PAID_AFTER_ALL
    if not now_kept:
        return Reason.RETURNED_AFTER_ALL if state is State.RETURNED else Reason.UNPAID_AFTER_ALL
    if now_kept > kept:
        return Reason.RAISED
    return Reason.PART_RETURNED if is_same_payment else Reason.LOWERED

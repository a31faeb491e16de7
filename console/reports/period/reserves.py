"""What happened to customers' reserves between two moments."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, text

from console.domain.reserves import LEDGER_CORRECTION, Reserve
from console.store.tables.history import Event
from console.store.tables.operations import REVISITED, OperationRow
from console.store.transaction import Reading

_REFUND = "reserve.refunded"


@dataclass(frozen=True, slots=True)
class Total:
    count: int = 0
    amount_minor: int = 0

    def __add__(self, other: "Total") -> "Total":
        return Total(self.count + other.count, self.amount_minor + other.amount_minor)

    def __sub__(self, other: "Total") -> "Total":
        return Total(self.count - other.count, self.amount_minor - other.amount_minor)


@dataclass(slots=True)
class Reserves:
    """Of one currency."""

    held_at_start: Total = Total()
    newly_held: Total = Total()
    captured: Total = Total()
    released: Total = Total()
    held_at_end: Total = Total()
    # These befall a reserve that has left `held` already, so they stand beside the sum.
    refunded: Total = Total()
    # By where the reserve stands afterwards; `none` is a deposit's.
    corrections: dict[Reserve, Total] = field(default_factory=dict)

    @property
    def difference(self) -> Total:
        expected = self.held_at_start + self.newly_held - self.captured - self.released
        return self.held_at_end - expected

    @property
    def adds_up(self) -> bool:
        return self.difference == Total()


def reserves_between(reading: Reading, start: datetime, end: datetime) -> dict[str, Reserves]:
    """By currency, for start <= moment < end. No figure is derived from the others."""
    held_at, settled_at = OperationRow.reserve_held_at, OperationRow.reserve_settled_at

    def held_when(moment: datetime) -> ColumnElement[bool]:
        return (held_at < moment) & (
            (OperationRow.reserve == Reserve.HELD) | (settled_at >= moment)
        )

    def settled_as(reserve: Reserve) -> ColumnElement[bool]:
        return (
            (settled_at >= start)
            & (settled_at < end)
            & (OperationRow.reserve_settled_as == reserve)
        )

    lines = (
        held_when(start),
        (held_at >= start) & (held_at < end),
        settled_as(Reserve.CAPTURED),
        settled_as(Reserve.RELEASED),
        held_when(end),
    )
    amount = func.sum(OperationRow.amount_minor)
    figures = [figure.filter(line) for line in lines for figure in (func.count(), amount)]
    touched = (OperationRow.reserve == Reserve.HELD) | (settled_at >= start) | (held_at >= start)
    query = select(OperationRow.currency, *figures).where(touched).group_by(OperationRow.currency)
    found: defaultdict[str, Reserves] = defaultdict(Reserves)
    for currency, *sums in reading.execute(query):
        totals = [Total(sums[at], int(sums[at + 1] or 0)) for at in range(0, len(sums), 2)]
        at_start, newly_held, captured, released, at_end = totals
        found[currency] = Reserves(at_start, newly_held, captured, released, at_end)
    _add_later_entries(reading, found, start, end)
    return dict(sorted(found.items()))


def _add_later_entries(
    reading: Reading, found: defaultdict[str, Reserves], start: datetime, end: datetime
) -> None:
    # The feed is the largest table, so it is entered by operation.
    rare = select(OperationRow.id).where(text(REVISITED))
    keys = (OperationRow.currency, Event.type, Event.reserve)
    query = (
        select(*keys, func.count(), func.sum(OperationRow.amount_minor))
        .join(OperationRow, OperationRow.id == Event.operation_id)
        .where(
            Event.operation_id.in_(rare.correlate(None)),
            Event.type.in_((_REFUND, LEDGER_CORRECTION)),
            Event.created_at >= start,
            Event.created_at < end,
        )
        .group_by(*keys)
        .order_by(*keys)
    )
    for currency, event, reserve, count, amount_minor in reading.execute(query):
        if event == _REFUND:
            found[currency].refunded = Total(count, int(amount_minor))
        else:
            found[currency].corrections[reserve] = Total(count, int(amount_minor))

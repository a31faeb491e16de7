"""What happened to customers' reserves between two moments."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

from sqlalchemy import ColumnElement, func, select, text, union

from console.domain.movements import Movement, Reason, Told, movements
from console.domain.reserves import Reserve
from console.domain.states import Action, Kind
from console.reports.other_payments import unbooked_minor
from console.store.tables.approvals import ApprovalRequest
from console.store.tables.history import Event
from console.store.tables.operations import REVISITED, OperationRow
from console.store.transaction import Reading

_AS_ASKED = (Reason.CAPTURED, Reason.RELEASED, Reason.CREDITED)
_PAID_EVENTS = ("operation.succeeded", "operation.returned")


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
    # Returns, corrections, and payments of another amount.
    beside: dict[tuple[Kind, Reason], Total] = field(default_factory=dict)
    # Twins of a payment that was recorded alone, as they stand now.
    unbooked: dict[Kind, Total] = field(default_factory=dict)

    def add(self, kind: Kind, moved: Movement) -> None:
        line = kind, moved.reason
        self.beside[line] = self.beside.get(line, Total()) + Total(1, moved.amount_minor)
        if moved.reason is Reason.PAID_SHORT:
            # The withdrawal still counts as captured; only the rest of its money is released.
            self.captured -= Total(0, moved.amount_minor)
            self.released += Total(0, moved.amount_minor)

    @property
    def has_short_payments(self) -> bool:
        return (Kind.WITHDRAWAL, Reason.PAID_SHORT) in self.beside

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
    _add_movements(reading, found, start, end)
    return dict(sorted(found.items()))


def _add_movements(
    reading: Reading, found: defaultdict[str, Reserves], start: datetime, end: datetime
) -> None:
    """Read from the events, so that nothing that happens later changes a period's figures."""
    # The feed is the largest table, so it is entered by operation.
    recorded = ApprovalRequest.action == Action.RECORD_OUTCOME
    rare = union(
        select(OperationRow.id).where(text(REVISITED)).correlate(None),
        select(ApprovalRequest.subject_id).where(recorded),
    )
    about = (
        *(OperationRow.id, OperationRow.currency, OperationRow.kind, OperationRow.amount_minor),
        *(OperationRow.shown, OperationRow.paid_minor),
    )
    query = (
        select(*about, *(getattr(Event, name) for name in Told._fields))
        .join(OperationRow, OperationRow.id == Event.operation_id)
        .where(Event.operation_id.in_(rare))
        .order_by(Event.operation_id, Event.sequence)
    )
    for key, rows in groupby(reading.execute(query), key=lambda row: row[: len(about)]):
        _id, currency, kind, asked_minor, shown, paid_minor = key
        events = [Told(*row[len(about) :]) for row in rows]
        if more := unbooked_minor(shown, paid_minor):
            paid_at = (each.created_at for each in events if each.type in _PAID_EVENTS)
            if start <= max(paid_at, default=end) < end:
                unbooked = found[currency].unbooked
                unbooked[kind] = unbooked.get(kind, Total()) + Total(1, more)
        for moved in movements(kind, asked_minor, events):
            if start <= moved.at < end and moved.reason not in _AS_ASKED:
                found[currency].add(kind, moved)

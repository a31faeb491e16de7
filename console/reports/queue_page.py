"""A page of the queue, and the figures on its tabs."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, case, func, select, tuple_

from console.domain.reserves import Reserve
from console.domain.text import N_, InvalidInput
from console.reports.queue import URGENCIES, QueueFilter, Tab, conditions, ordering
from console.reports.queue_rows import LINES, Line, read_lines
from console.runtime import Runtime
from console.store.tables.operations import Operation
from console.store.transaction import Reading

PAGE_SIZE = 50

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_CURSOR = re.compile(r"(\d)\.(-?\d{1,18})\.(\w{1,64})", re.ASCII)
_TABS: dict[int | None, Tab] = {urgency: tab for tab, urgency in URGENCIES.items()}


@dataclass(slots=True)
class Total:
    count: int = 0
    held_minor: Counter[str] = field(default_factory=Counter)  # by currency


@dataclass(frozen=True, slots=True)
class QueuePage:
    now: datetime
    lines: list[Line]
    next_cursor: str | None
    totals: dict[Tab, Total]  # under the same filter, for the tabs of what is stuck


def queue_page(runtime: Runtime, chosen: QueueFilter, cursor: str | None = None) -> QueuePage:
    with runtime.store.read() as reading:
        where = conditions(chosen, reading.now)
        if cursor:
            where.insert(0, _after(chosen.tab, cursor))
        query = LINES.where(*where).order_by(*ordering(chosen.tab)).limit(PAGE_SIZE + 1)
        lines = read_lines(reading, query)
        following = _cursor(chosen.tab, lines[PAGE_SIZE - 1]) if lines[PAGE_SIZE:] else None
        totals = _totals(reading, runtime, chosen)
        return QueuePage(reading.now, lines[:PAGE_SIZE], following, totals)


def _totals(reading: Reading, runtime: Runtime, chosen: QueueFilter) -> dict[Tab, Total]:
    """One pass over the `queue` index."""
    held = _held_by_currency(runtime)
    sums = [func.sum(case((is_held, Operation.amount_minor))) for is_held in held.values()]
    stuck = conditions(replace(chosen, tab=Tab.ATTENTION), reading.now)
    query = select(Operation.urgency, func.count(), *sums).where(*stuck)
    totals = {tab: Total() for tab in (Tab.ATTENTION, *URGENCIES)}
    for urgency, count, *amounts in reading.connection().execute(query.group_by(Operation.urgency)):
        for total in (totals[_TABS[urgency]], totals[Tab.ATTENTION]):
            total.count += count
            total.held_minor.update({c: int(a) for c, a in zip(held, amounts, strict=True) if a})
    return totals


def _held_by_currency(runtime: Runtime) -> dict[str, ColumnElement[bool]]:
    """The index has no currency, but each gateway has only one."""
    names = defaultdict(list)
    for gateway in runtime.gateways.values():
        names[gateway.profile.currency].append(gateway.name)
    is_held = Operation.reserve == Reserve.HELD
    if len(names) == 1:
        return dict.fromkeys(names, is_held)
    return {currency: is_held & Operation.gateway.in_(of) for currency, of in names.items()}


def _cursor(tab: Tab, last: Line) -> str:
    moment = last.deadline if tab.is_stuck else last.created_at
    return f"{last.urgency or 0}.{(moment - _EPOCH) // _MICROSECOND}.{last.id}"


def _after(tab: Tab, cursor: str) -> ColumnElement[bool]:
    """The cursor holds a place, not a row, so paging goes on if that row has left the list."""
    unreadable = InvalidInput("cursor", N_("This link is damaged. Go back to the first page."))
    if not (parts := _CURSOR.fullmatch(cursor)):
        raise unreadable
    try:
        moment = _EPOCH + int(parts[2]) * _MICROSECOND
    except OverflowError:
        raise unreadable from None
    if tab == Tab.ATTENTION:
        return tuple_(*ordering(tab)) > (int(parts[1]), moment, parts[3])
    if tab.is_stuck:
        return tuple_(Operation.deadline, Operation.id) > (moment, parts[3])
    return tuple_(Operation.created_at, Operation.id) < (moment, parts[3])

"""/reports/period, and its export."""

from collections.abc import Iterator
from datetime import datetime

from flask import Blueprint, Response, request
from flask_babel import get_timezone
from flask_babel import gettext as _

from console.audit.chain import head
from console.domain.money import from_minor
from console.domain.text import InvalidInput
from console.reports.period.approvals import open_between, requests_after
from console.reports.period.reserves import reserves_between
from console.reports.spreadsheet import Cell
from console.web.context import runtime
from console.web.days import DAY, require_order, start_of_day
from console.web.download import download
from console.web.form_errors import BROKEN_LINK
from console.web.pages.period import words
from console.web.rendering import render_page

blueprint = Blueprint("period", __name__)

PAGE_SIZE = 500


@blueprint.get("/reports/period")
def index() -> Response:
    fields, start, end = _period()
    after = request.args.get("after", "")
    if not after.isprintable():
        raise InvalidInput("after", BROKEN_LINK)
    with runtime().store.read() as reading:
        reserves, chain_head = reserves_between(reading, start, end), head(reading)
        requests = requests_after(reading, open_between(start, end), after, PAGE_SIZE + 1)
    return render_page(
        "period/index.html",
        fields=fields,
        start=start,
        end=end,
        last_day=end - DAY,
        now=reading.now,
        zone=runtime().settings.time_zone,
        reserves=reserves,
        requests=requests[:PAGE_SIZE],
        next_after=requests[PAGE_SIZE - 1].request.id if len(requests) > PAGE_SIZE else None,
        head=chain_head,
        words=words,
    )


@blueprint.get("/export/period.csv")
def export() -> Response:
    fields, start, end = _period()
    return download("period", _sheet(start, end), fields)


def _period() -> tuple[dict[str, str], datetime, datetime]:
    """Unless told otherwise: up to today, from the first of that month."""
    today = runtime().store.clock().astimezone(get_timezone()).date()
    to = request.args.get("to", "").strip() or today.isoformat()
    last = start_of_day("to", to)
    since = request.args.get("from", "").strip() or f"{last:%Y-%m}-01"
    first = start_of_day("from", since)
    require_order(first, last)
    return {"from": since, "to": to}, first, last + DAY


def _sheet(start: datetime, end: datetime) -> Iterator[list[Cell]]:
    with runtime().store.read() as reading:
        reserves, chain_head = reserves_between(reading, start, end), head(reading)
    yield [_("Period report")]
    yield [_("From"), start.date()]
    yield [_("To"), (end - DAY).date()]
    yield [_("Time zone"), runtime().settings.time_zone]
    yield [_("Drawn up on"), reading.now]
    yield [_("Head of the audit chain"), str(chain_head)]
    yield []
    yield [_("Reserves"), _("Currency"), _("Operations"), _("Amount")]
    for currency, figures in reserves.items():
        difference = (_("Difference (zero if they add up)"), figures.difference)
        lines = words.reserve_lines(figures)
        for label, total in (*lines, difference, *words.lines_beside(figures)):
            yield [label, currency, total.count, from_minor(total.amount_minor, currency)]
    yield []
    yield from words.approvals_sheet(open_between(start, end))

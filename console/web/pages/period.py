"""/reports/period, and its export."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from flask import Blueprint, Response, request
from flask_babel import get_timezone
from flask_babel import gettext as _

from console.audit.chain import head
from console.domain.money import from_minor
from console.domain.text import N_, InvalidInput
from console.reports.period import reserves_between
from console.reports.period_approvals import open_between, requests_after
from console.reports.spreadsheet import Cell
from console.web.context import runtime
from console.web.pages import period_words
from console.web.pages.exports_download import download
from console.web.queue_filters import filter_from
from console.web.rendering import render_page

blueprint = Blueprint("period", __name__)

PAGE_SIZE = 500
_DAY = timedelta(days=1)


@blueprint.get("/reports/period")
def index() -> Response:
    fields, start, end = _period()
    after = request.args.get("after", "")
    if not after.isprintable():
        raise InvalidInput("after", N_("This link is broken. Start from the first page."))
    with runtime().store.read() as reading:
        reserves, chain_head = reserves_between(reading, start, end), head(reading)
        requests = requests_after(reading, open_between(start, end), after, PAGE_SIZE + 1)
    return render_page(
        "period/index.html",
        fields=fields,
        start=start,
        end=end,
        last_day=end - _DAY,
        now=reading.now,
        zone=runtime().settings.time_zone,
        reserves=reserves,
        requests=requests[:PAGE_SIZE],
        next_after=requests[PAGE_SIZE - 1].request.id if len(requests) > PAGE_SIZE else None,
        head=chain_head,
        words=period_words,
    )


@blueprint.get("/export/period.csv")
def export() -> Response:
    fields, start, end = _period()
    return download("period", _sheet(start, end), fields)


def _period() -> tuple[dict[str, str], datetime, datetime]:
    """Unless told otherwise: up to today, from the first of that month."""
    today = runtime().store.clock().astimezone(get_timezone()).date()
    last = request.args.get("to", "").strip() or today.isoformat()
    end = filter_from({"to": last}).created_before
    assert end
    first = request.args.get("from", "").strip() or f"{end - _DAY:%Y-%m}-01"
    fields = {"from": first, "to": last}
    start = filter_from(fields).created_from
    assert start
    return fields, start, end


def _sheet(start: datetime, end: datetime) -> Iterator[list[Cell]]:
    with runtime().store.read() as reading:
        reserves, chain_head = reserves_between(reading, start, end), head(reading)
    yield [_("Period report")]
    yield [_("From"), start.date()]
    yield [_("To"), (end - _DAY).date()]
    yield [_("Time zone"), runtime().settings.time_zone]
    yield [_("Drawn up on"), reading.now]
    yield [_("Head of the audit chain"), str(chain_head)]
    yield []
    yield [_("Reserves"), _("Currency"), _("Operations"), _("Amount")]
    for currency, figures in reserves.items():
        difference = (_("Difference (zero if they add up)"), figures.difference)
        lines = period_words.reserve_lines(figures)
        for label, total in (*lines, difference, *period_words.lines_beside(figures)):
            yield [label, currency, total.count, from_minor(total.amount_minor)]
    yield []
    yield from period_words.approvals_sheet(open_between(start, end))

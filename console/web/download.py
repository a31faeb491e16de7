"""The one way that a list leaves the console: audited first, then streamed."""

from collections.abc import Iterable, Mapping, Sequence

from flask import Response, stream_with_context
from flask_babel import get_timezone

from console.audit.record import record
from console.reports.spreadsheet import Cell, csv_chunks
from console.web.context import actor, runtime


def download(
    name: str,
    rows: Iterable[Sequence[Cell]],
    fields: Mapping[str, str] | None = None,
    subject_id: str | None = None,
) -> Response:
    """`fields` are the filter's. Check them first: once rows flow, no error page can follow."""
    with runtime().store.write() as tx:
        record(tx, actor(), "export", subject_id, list=name, filter=fields or None)
    zone = get_timezone()
    response = Response(stream_with_context(csv_chunks(rows, zone)), mimetype="text/csv")
    filename = f"payops-{name}-{tx.now.astimezone(zone):%Y%m%d-%H%M}.csv"
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response

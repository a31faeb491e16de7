"""Long lists in short transactions, so that a slow download holds nothing open."""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Row, select

from console.reports.queue.selection import QueueFilter, conditions, ordering
from console.store.store import Store
from console.store.tables.bulk import BulkItem
from console.store.tables.operations import OperationRow
from console.store.transaction import Reading

ExportRow = Row[*tuple[Any, ...]]

BATCH = 500
_Item = TypeVar("_Item")
_COLUMNS: tuple[Any, ...] = (
    *(OperationRow.id, OperationRow.gateway, OperationRow.kind, OperationRow.external_id),
    *(OperationRow.state, OperationRow.cause, OperationRow.amount_minor, OperationRow.currency),
    *(
        OperationRow.reserve,
        OperationRow.gateway_id,
        OperationRow.end_to_end_id,
        OperationRow.trace_id,
    ),
    *(OperationRow.created_at, OperationRow.changed_at, OperationRow.successor_id),
    *(OperationRow.paid_minor, OperationRow.returned_minor, OperationRow.shown),
    *(OperationRow.customer_name, OperationRow.customer_ref),
    *(OperationRow.customer_document, OperationRow.destination),
)


def in_batches(
    store: Store, fetch: Callable[[Reading, _Item | None], Sequence[_Item]]
) -> Iterator[_Item]:
    """`fetch` gives up to BATCH items that follow the one it is handed."""
    last = None
    while True:
        with store.read() as reading:
            batch = fetch(reading, last)
        yield from batch
        if len(batch) < BATCH:
            return
        last = batch[-1]


def operation_rows(store: Store, chosen: QueueFilter) -> Iterator[ExportRow]:
    """The ids are frozen first, on disk: one that moves meanwhile is neither lost nor repeated."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as frozen:
        with store.read() as reading:
            ids = select(OperationRow.id).where(*conditions(chosen, reading.now))
            ids = ids.order_by(*ordering(chosen.tab)).execution_options(yield_per=5000)
            for some in reading.connection().scalars(ids).partitions():
                frozen.write("\n".join(some) + "\n")
        frozen.seek(0)
        while batch := [line.rstrip() for line in itertools.islice(frozen, BATCH)]:
            with store.read() as reading:
                query = select(*_COLUMNS).where(OperationRow.id.in_(batch))
                rows = {row.id: row for row in reading.connection().execute(query)}
            yield from (rows[operation_id] for operation_id in batch)


def bulk_rows(store: Store, run_id: str) -> Iterator[ExportRow]:
    items = (
        select(BulkItem.position, BulkItem.status, BulkItem.refusal_code, *_COLUMNS)
        .join(OperationRow, OperationRow.id == BulkItem.operation_id)
        .where(BulkItem.run_id == run_id)
        .order_by(BulkItem.position)
        .limit(BATCH)
    )

    def fetch(reading: Reading, last: ExportRow | None) -> Sequence[ExportRow]:
        return reading.execute(
            items.where(BulkItem.position > (last.position if last else -1))
        ).all()

    return in_batches(store, fetch)

"""Fetches, look-ups and lists."""

import re
from collections.abc import Mapping
from datetime import datetime
from itertools import islice

from console.sandbox.books import Books
from console.sandbox.dialect import Dialect
from console.sandbox.messages import Call, Reply
from console.sandbox.payments import CANCELLABLE, MOVED, UNPAID, Payment
from console.sandbox.refusals import Refusal, invalid

_STATUSES = CANCELLABLE | MOVED | UNPAID | {"processing"}


def owned(books: Books, account: str, call: Call) -> Payment:
    payment = books.by_id.get(call.object_id or "")
    if payment is None or (payment.account, payment.order.kind) != (account, call.kind):
        raise Refusal("not_found")
    return payment


def read(books: Books, dialect: Dialect, account: str, call: Call) -> Reply:
    def is_visible(payment: Payment) -> bool:
        lag_s = dialect.settings.lookup_lag_s
        return not lag_s or payment.created_at + lag_s <= dialect.timeline.now

    if call.object_id:
        payment = owned(books, account, call)
        if not is_visible(payment):
            raise Refusal("not_found")
        return dialect.answer(200, dialect.render(payment))

    status, since = call.query.get("status"), _since(call.query)
    if status is not None and status not in _STATUSES:
        raise invalid("status", "enum" if call.kind == "withdrawal" else "format")
    limit = _number(call.query, "limit", 50, "range")
    if not 1 <= limit <= 200:
        raise invalid("limit", "range")
    cursor = _number(call.query, "cursor", 0, "format")

    if call.external_id is None or dialect.settings.lookup_filter == "ignored":
        changes = books.changed(account, call.kind, status, since, cursor)
        found = ((change.position, change.payment) for change in changes)
    else:
        is_empty = dialect.settings.lookup_filter == "empty"
        payments = [] if is_empty else books.find(call.kind, call.external_id, account)
        found = (
            (position, payment)
            for position, payment in enumerate(payments)
            if position >= cursor and payment.updated_at >= since
            if status in (None, payment.status)
        )
    shown = (row for row in found if is_visible(row[1]) and books.is_indexed(row[1]))
    page = list(islice(shown, limit + 1))
    next_cursor = str(page.pop()[0]) if len(page) > limit else None
    data = [dialect.render(payment) for _, payment in page]
    return dialect.answer(200, {"data": data, "next_cursor": next_cursor})


def _number(query: Mapping[str, str], name: str, default: int, reason: str) -> int:
    text = query.get(name, str(default))
    if not re.fullmatch("[0-9]{1,18}", text):
        raise invalid(name, reason)
    return int(text)


def _since(query: Mapping[str, str]) -> float:
    if "updated_since" not in query:
        return float("-inf")
    try:
        since = datetime.fromisoformat(query["updated_since"])
    except ValueError:
        raise invalid("updated_since", "format") from None
    if since.tzinfo is None:
        raise invalid("updated_since", "format")
    return since.timestamp()

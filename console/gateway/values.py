"""Picking values out of a gateway's JSON, in shapes that are safe to store."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from console.domain.money import to_minor

MAX_ID_LENGTH = 128

# What `pick` finds where a path runs into something that is not an object. Unlike None, it says
# that the gateway put something there.
ILL_TYPED = object()

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def pick(document: Any, path: str | None) -> Any:
    """The value at a dotted path; None if there is no such path or value."""
    if path is None:
        return None
    for name in path.split("."):
        if not isinstance(document, dict):
            return None if document is None else ILL_TYPED
        document = document.get(name)
    return document


def as_text(value: object) -> str | None:
    """A string, or the digits of a whole number: gateways use either for ids."""
    if isinstance(value, str):
        return value or None
    return str(value) if type(value) is int else None


def as_id(value: object, max_length: int = MAX_ID_LENGTH) -> str | None:
    """An id is whole or it is nothing: a shortened one would name something else."""
    text = as_text(value)
    return text if text and len(text) <= max_length and text.isprintable() else None


def as_label(text: str, max_length: int) -> str:
    """Text that is only shown, so it may be cut and cleaned."""
    return _CONTROL.sub("\ufffd", text[:max_length])


def is_number(value: object) -> bool:
    return type(value) in (int, Decimal)


def as_minor(value: Any, unit: str) -> int | None:
    if not is_number(value):
        return None
    if unit == "major":
        return to_minor(value)
    return int(value) if value == int(value) else None


def as_moment(value: object) -> datetime | None:
    if not isinstance(value, str):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    # Without a zone it could be hours off; at the calendar's edges, arithmetic on it overflows.
    return moment.astimezone(UTC) if moment.tzinfo and 1970 <= moment.year < 9000 else None

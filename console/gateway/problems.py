"""Errors in a gateway's own format: one reader for each format."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from console.gateway.profile_parts import Errors
from console.gateway.values import MAX_ID_LENGTH, as_label, as_listed, as_text, pick

_CODE = re.compile(r"[A-Za-z0-9_.:/#?=%~+-]{1,128}")  # a name, a path or a URL


@dataclass(frozen=True, slots=True)
class Problem:
    code: str | None  # None if the gateway gave none that is fit to store
    retryable: bool
    invalid_fields: tuple[str, ...]


def read_problem(errors: Errors, document: Any) -> Problem | None:
    """None if the document is not an error in this gateway's format."""
    # A garbled code may be one that the profile lists, so it must not pass for a refusal.
    if "\ufffd" in (as_text(pick(document, errors.code)) or ""):
        return None
    return _FORMATS[errors.format](errors, document)


def _coded(errors: Errors, document: Any) -> Problem | None:
    """RFC 9457 and its like: a string code, and perhaps a list of fields."""
    if not isinstance(pick(document, errors.code), str):
        return None
    items = pick(document, errors.fields)
    named = [pick(item, errors.field_name) for item in items] if isinstance(items, list) else []
    return _problem(errors, document, named)


def _worded(errors: Errors, document: Any) -> Problem | None:
    """A message, or a map of field to messages. The code is optional."""
    message = pick(document, errors.message)
    if not isinstance(message, str | dict):
        return None
    return _problem(errors, document, message if isinstance(message, dict) else ())


def _problem(errors: Errors, document: Any, named: Iterable[object]) -> Problem:
    listed = errors.listed_codes
    code = as_listed(as_text(pick(document, errors.code)) or "", listed)
    fields = (_dotted(field) for field in named if isinstance(field, str))
    return Problem(
        code=code if code in listed or _CODE.fullmatch(code) else None,
        retryable=pick(document, errors.retryable) is True,
        invalid_fields=tuple(dict.fromkeys(filter(None, fields))),
    )


def _dotted(field: str) -> str:
    """RFC 9457's own example names fields by JSON Pointer: #/amount/value."""
    return as_label(field.lstrip("#/").replace("/", "."), MAX_ID_LENGTH)


_FORMATS: dict[str, Callable[[Errors, Any], Problem | None]] = {
    "problem": _coded,
    "message": _worded,
}

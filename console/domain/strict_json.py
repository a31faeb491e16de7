"""JSON that every reader understands alike, with its numbers kept exact."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from json.encoder import encode_basestring
from typing import Any, NoReturn

from console.domain.text import N_, InvalidInput

MAX_DEPTH = 32
MAX_NUMBER_LENGTH = 64  # both as written and as a power of ten

_TOO_DEEP = N_("The JSON is nested more than %(limit)s levels deep.")
_ABSURD_NUMBER = N_("The JSON holds a number that is too large, too small or too long.")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class _Fault(Exception):
    def __init__(self, template: str, **values: object) -> None:
        self.template = template
        self.values = values


def loads(data: bytes, field: str = "body", *, mend_text: bool = False) -> Any:
    """Parse UTF-8 JSON, reading fractions as Decimal.

    `mend_text` is for what a gateway sends, where one customer's odd name must not hide a page of
    payments. It allows a byte order mark and raw control characters, and a NUL, a lone surrogate
    or a byte that is not UTF-8 becomes U+FFFD.
    """
    try:
        text = data.decode("utf-8-sig", "replace") if mend_text else data.decode()
        value = (_LENIENT_DECODER if mend_text else _DECODER).decode(text)
        # Most documents have too few brackets and escapes to need the walk.
        if "\\u" in text or "\x00" in text or text.count("{") + text.count("[") > MAX_DEPTH:
            return _checked(value, 1, mend_text)
        return value
    except UnicodeDecodeError as error:
        template = N_("The text is not valid UTF-8 at byte %(position)s.")
        raise InvalidInput(field, template, position=error.start) from None
    except json.JSONDecodeError as error:
        template = N_("The text is not valid JSON at line %(line)s, column %(column)s.")
        raise InvalidInput(field, template, line=error.lineno, column=error.colno) from None
    except RecursionError:
        raise InvalidInput(field, _TOO_DEEP, limit=MAX_DEPTH) from None
    except _Fault as fault:
        raise InvalidInput(field, fault.template, **fault.values) from None


def dumps(value: object) -> bytes:
    """Compact UTF-8 JSON in which a Decimal keeps its digits: 8.20 stays 8.20."""
    return _written(value).encode()


def _written(value: object) -> str:
    if isinstance(value, str):
        return encode_basestring(value)
    if type(value) is int or (isinstance(value, Decimal) and value.is_finite()):
        return str(value)
    if isinstance(value, dict | Mapping):
        members = [f"{encode_basestring(key)}:{_written(item)}" for key, item in value.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join([_written(item) for item in value]) + "]"
    return "null" if value is None else json.dumps(value, allow_nan=False)


def _checked(value: Any, depth: int, mend_text: bool) -> Any:
    if isinstance(value, str):
        return _checked_text(value, mend_text)
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_DEPTH:
        raise _Fault(_TOO_DEEP, limit=MAX_DEPTH)
    if isinstance(value, list):
        return [_checked(item, depth + 1, mend_text) for item in value]
    return {
        _checked_text(key, mend_text): _checked(item, depth + 1, mend_text)
        for key, item in value.items()
    }


def _checked_text(text: str, mend_text: bool) -> str:
    found = _UNSTORABLE.search(text)
    if found is None:
        return text
    if mend_text:
        return _UNSTORABLE.sub("\ufffd", text)
    if found[0] == "\x00":
        raise _Fault(N_("The JSON holds a NUL character."))
    raise _Fault(N_("The JSON holds a lone surrogate, which is half of a character."))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise _Fault(N_("The JSON has the duplicate key %(key)s."), key=ascii(key[:64]))
            seen.add(key)
    return members


def _integer(text: str) -> int:
    if len(text) > MAX_NUMBER_LENGTH:
        raise _Fault(_ABSURD_NUMBER)
    return int(text)


def _fraction(text: str) -> Decimal:
    exponent = text.lower().partition("e")[2]
    if len(text) > MAX_NUMBER_LENGTH or abs(int(exponent or 0)) > MAX_NUMBER_LENGTH:
        raise _Fault(_ABSURD_NUMBER)
    return Decimal(text)


def _constant(name: str) -> NoReturn:
    raise _Fault(N_("%(name)s is not a JSON number."), name=name)


_decoder = partial(
    json.JSONDecoder,
    object_pairs_hook=_object,
    parse_int=_integer,
    parse_float=_fraction,
    parse_constant=_constant,
)
_DECODER, _LENIENT_DECODER = _decoder(), _decoder(strict=False)

"""Keeping credentials out of everything that a Reply holds."""

import html
import json
import re
from collections.abc import Iterable
from itertools import islice
from urllib.parse import quote

from console.gateway.values import as_label

REDACTED = "[redacted]"
# A shorter one turns up in ids and amounts by chance, and blanking those would misread a payment.
MIN_SECRET_LENGTH = 8

_SECRET_HEADER = re.compile(r"auth|cookie|secret|token|signature|hmac|passw|credential|api.?key")
_MAX_HEADERS = 100
_MAX_NAME_LENGTH = 128
_MAX_VALUE_LENGTH = 1024


def spellings(*secrets: str) -> tuple[bytes, ...]:
    """Each secret as it would be echoed: bare, or escaped for JSON, a URL or HTML."""
    found = set()
    for secret in secrets:
        if len(secret) >= MIN_SECRET_LENGTH:
            in_json = json.dumps(secret)[1:-1]
            found |= {secret, in_json, in_json.replace("/", "\\/"), html.escape(secret)}
            found |= {json.dumps(secret, ensure_ascii=False)[1:-1], quote(secret, safe="")}
    return tuple(text.encode() for text in sorted(found, key=len, reverse=True))


def redact(data: bytes, secrets: Iterable[bytes]) -> bytes:
    for secret in secrets:
        data = data.replace(secret, REDACTED.encode())
    return data


def safe_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Names in lower case, values bounded, and none that looks like a credential."""
    kept: dict[str, str] = {}
    for raw_name, value in islice(headers, _MAX_HEADERS):
        name = as_label(raw_name.lower(), _MAX_NAME_LENGTH)
        if not _SECRET_HEADER.search(name):
            kept.setdefault(name, as_label(value.strip(), _MAX_VALUE_LENGTH))
    return kept

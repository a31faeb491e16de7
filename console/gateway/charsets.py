"""What a gateway sends becomes UTF-8 on arrival, since its charset is not stored with it."""

import json
from email.message import Message


def as_utf8(body: bytes, content_type: str | None) -> bytes:
    """The bytes as they came, if they are not text in the charset that they claim."""
    header = Message()
    header["Content-Type"] = content_type or ""
    # A byte order mark, or the zero bytes of UTF-16, outrank the header.
    shown = json.detect_encoding(body)
    try:
        return body.decode(
            header.get_content_charset(shown) if shown == "utf-8" else shown
        ).encode()
    except (LookupError, ValueError):
        return body

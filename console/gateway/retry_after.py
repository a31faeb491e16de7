"""The Retry-After header, as a wait that is safe to schedule."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# `day_open` asks to wait until 02:00 UTC of the next day: 26 hours at most.
MAX_RETRY_AFTER_S = 26 * 3600.0

_SECONDS = re.compile(r"\d+(\.\d*)?|\.\d+", re.ASCII)


def read_retry_after(headers: Mapping[str, str], now: datetime | None) -> float | None:
    """None, which leaves the wait to the backoff, unless the header asks for a real one."""
    text = headers.get("retry-after", "").strip()
    if _SECONDS.fullmatch(text):
        seconds = float(text)
    elif (until := read_http_date(text)) and (since := read_http_date(headers.get("date")) or now):
        # Counted on the gateway's own clock where it shows it, so that skew does not matter.
        seconds = (until - since).total_seconds()
    else:
        return None
    # Anything shorter than a tenth of a second would make a tight loop.
    return min(max(seconds, 0.1), MAX_RETRY_AFTER_S) if seconds > 0 else None


def read_http_date(text: str | None) -> datetime | None:
    if not text:
        return None
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

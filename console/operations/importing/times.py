"""Times as programs and spreadsheets write them."""

import re
from datetime import UTC, datetime, tzinfo

from console.domain.text import InvalidInput
from console.operations.envelope import YEARS
from console.operations.importing.columns import quoted

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"

# A year of two digits only after slashes: 26-03-02 may as well start with its year.
_YEAR_LAST = re.compile(r"(\d\d?)[/.-](\d\d?)(?:[/.-](\d{4})|/(\d\d))(?!\d)(.*)", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?!\d)(.*)", re.ASCII)
_TIME = re.compile(
    r"(?:(?:t|,? (?:às |- )?)(?P<hour>\d\d?)[:h](?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)


def orders_of(text: str) -> tuple[str, ...]:
    """The orders that the date can be in. None if the order makes no difference."""
    match = _YEAR_LAST.match(text)
    if not match or int(match[1]) == int(match[2]):
        return ()
    months = {DAY_FIRST: int(match[2]), MONTH_FIRST: int(match[1])}
    return tuple(order for order, month in months.items() if month <= 12)


def read_time(field: str, text: str, order: str | None, zone: tzinfo) -> datetime:
    """Without an offset it is in `zone`. A bare date is its first moment, which ages a key most."""
    try:
        moment = datetime.fromisoformat(_as_iso(" ".join(text.lower().split()), order))
    except ValueError:
        example = "03/31/2026 14:05" if order == MONTH_FIRST else "31/03/2026 14:05"
        fix = f"Write it as in {example} or 2026-03-31T14:05:00-03:00."
        raise InvalidInput(field, f"{quoted(text)} is not a time. {fix}") from None
    if moment.year not in YEARS:
        raise InvalidInput(field, f"{quoted(text)} is not from the years 2000 to 2099.")
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def _as_iso(text: str, order: str | None) -> str:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, rest = match.groups()
    elif match := _YEAR_LAST.fullmatch(text):
        day, month = match.group(2, 1) if order == MONTH_FIRST else match.group(1, 2)
        year, rest = match[3] or f"20{match[4]}", match[5]
    else:
        raise ValueError(text)
    time = _TIME.fullmatch(rest)
    if time is None:
        raise ValueError(text)
    hour = int(time["hour"] or 0)
    if time["half"] and hour <= 12:
        hour = hour % 12 + (12 if time["half"] == "pm" else 0)
    offset = time["offset"] or ("Z" if time["utc"] else "")
    return f"{year}-{month:0>2}-{day:0>2}T{hour:02}:{time['rest'] or '00'}{offset}"

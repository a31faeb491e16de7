"""CSV as a Brazilian Excel opens it: BOM, semicolons, decimal comma, day-first local times."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, tzinfo
from decimal import Decimal

Cell = str | int | Decimal | date | None

_CHUNK_CHARACTERS = 64 * 1024
_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"  # also in full width
_BLANK = r"[\s\x00-\x1f\u200b-\u200f\ufeff\"]"
_FORMULA = re.compile(rf"[\t\r\n]|{_BLANK}*{_SIGN}")
# A spreadsheet set to another country splits at commas, and so starts cells inside ours.
_INNER_FORMULA = re.compile(rf"(?<=[,\t\r\n])(?=[ \"]*{_SIGN})")
# What Excel would turn into 1,2E+11, strip of its zeros, or take for a date.
_NUMBER_LIKE = re.compile(r"(?![1-9]\d{0,9}\Z) *\d[\d .,/:eE+%-]*")


def csv_chunks(rows: Iterable[Sequence[Cell]], zone: tzinfo) -> Iterator[bytes]:
    buffer = io.StringIO()
    buffer.write("\ufeff")
    writer = csv.writer(buffer, delimiter=";")
    for row in rows:
        writer.writerow([_written(cell, zone) for cell in row])
        if buffer.tell() >= _CHUNK_CHARACTERS:
            yield _drain(buffer)
    yield _drain(buffer)


def _drain(buffer: io.StringIO) -> bytes:
    chunk = buffer.getvalue().encode(errors="replace")
    buffer.seek(0)
    buffer.truncate()
    return chunk


def _written(cell: Cell, zone: tzinfo) -> str | int | None:
    if isinstance(cell, str):
        text = _INNER_FORMULA.sub("'", cell)
        return f"'{text}" if _FORMULA.match(text) or _NUMBER_LIKE.fullmatch(text) else text
    if isinstance(cell, Decimal):
        return f"{cell:f}".replace(".", ",")
    if isinstance(cell, datetime):
        return cell.astimezone(zone).strftime("%d/%m/%Y %H:%M:%S")
    if isinstance(cell, date):
        return cell.strftime("%d/%m/%Y")
    return cell

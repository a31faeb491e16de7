"""Reads an export as a Brazilian Excel would."""

import csv
import io


def rows_of(response):
    assert (response.status_code, response.mimetype) == (200, "text/csv")
    return list(
        csv.reader(io.StringIO(response.data.decode("utf-8-sig"), newline=""), delimiter=";")
    )


def records_of(response):
    header, *rows = rows_of(response)
    return [dict(zip(header, row, strict=True)) for row in rows]

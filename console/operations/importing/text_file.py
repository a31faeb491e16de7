"""A user's file as lines of text, or the name of what it is instead."""

import re
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from console.domain.text import InvalidInput
from console.operations.envelope import MAX_ENVELOPE_BYTES

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_SAMPLE_BYTES = 64 * 1024
_SAVE, _UNPACK = "Save it as CSV.", "Unpack it, and import the file inside."
_EXPORT = "Export the table as CSV."
_OTHER_FORMATS = {
    rb"PK\x03\x04.*(?:xl/|\[Content_Types\])": f"an Excel or Office file (xlsx). {_SAVE}",
    rb"PK\x03\x04.{26}mimetype": f"an OpenDocument file (ods). {_SAVE}",
    rb"\xd0\xcf\x11\xe0": f"an Excel or Office file, old (xls) or with a password. {_SAVE}",
    rb"PK\x03\x04|PK\x05\x06": f"a zip archive. {_UNPACK}",
    rb"\x1f\x8b": f"a gzip archive. {_UNPACK}",
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]": (
        f"an archive. {_UNPACK}"
    ),
    rb"%PDF-": f"a PDF. {_EXPORT}",
    rb"\x89PNG|\xff\xd8\xff": f"an image. {_EXPORT}",
    rb"\{\\rtf": f"rich text (RTF). {_EXPORT}",
    rb"SQLite format 3|PGDMP|PAR1": f"a database, a dump or a Parquet file. {_EXPORT}",
    rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table|meta))": f"HTML or XML. {_SAVE}",
}


def encoding_of(path: Path, given: str | None) -> str:
    """Raises InvalidInput for a file that is not text."""
    with path.open("rb") as file:
        block = file.read(_SAMPLE_BYTES)
        for signature, what in _OTHER_FORMATS.items():
            if re.match(signature, block[:4096], re.DOTALL):
                raise InvalidInput("file", f"It is {what}")
        # The file may be too large to hold. Its first accents tell its encoding, so the sample is
        # the first block that has any, taken to the end of a character.
        while block.isascii() and (following := file.read(_SAMPLE_BYTES)):
            block = following
        sample = bytearray(block)
        while not sample[-2:].isascii() and len(sample) < 2 * _SAMPLE_BYTES and file.peek():
            sample += file.read(2)
    if given:
        return given
    match = from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise _not_text("UTF-8, UTF-16 or cp1252")
    return match.encoding


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            lines = iter(lambda: file.readline(MAX_ENVELOPE_BYTES + 1), "")
            for number, line in enumerate(lines, 1):
                if len(line) > MAX_ENVELOPE_BYTES:
                    too_long = f"It is longer than {MAX_ENVELOPE_BYTES} characters."
                    raise InvalidInput(f"line {number}", too_long)
                yield line.removeprefix("\ufeff")  # files that were joined have one each
    except UnicodeError:
        raise _not_text(encoding.replace("_", "-")) from None


def _not_text(encoding: str) -> InvalidInput:
    fix = "Save it as CSV UTF-8, or name its encoding with --encoding."
    return InvalidInput("file", f"It is not {encoding} text throughout. {fix}")

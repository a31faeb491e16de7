"""What is indexed for search, and what to look up for anything that a person pastes."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from console.domain.identity import squeeze
from console.domain.personal_data import UUID, pattern_spans

MAX_PASTED_CHARS = 64 * 1024
MAX_CANDIDATES = 200
MAX_TERM_CHARS = 254  # the longest e-mail address

_UNSTORABLE = re.compile("[\x00-\x08\x0e-\x1f\u200b-\u200f\u202a-\u202e\ud800-\udfff\ufeff]")
_UUID = re.compile(UUID)
_NUMBER = re.compile(r"[\d\s()+./-]+")
_CNPJ = re.compile(r"[0-9a-z]{2}\.[0-9a-z]{3}\.[0-9a-z]{3}/[0-9a-z]{4}-?\d\d")
_WITH_COUNTRY = re.compile(r"55(\d{10,11})")

_TRACE_ID = rf"(?<![0-9a-z])(?:[0-9a-f]{{32}}|{UUID})(?![0-9a-z])"
_NAMED_TRACE_ID = re.compile(r"(?:trace|request)[_ -]?id[\\\"' ]{0,4}[:=][\\\"' ]{0,4}([\w.:-]+)")
_BARE_TRACE_ID = re.compile(rf"(?<!_){_TRACE_ID}")
_INNER_ID = re.compile(rf"(?:wdr|dep)_{UUID}|{_TRACE_ID}")
_WORD = re.compile(r"\w[\w.:@+-]*")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:t[\d:.+z-]*)?|\d\d?:\d\d[\d:.+z-]*")
_LINE_ESCAPE = re.compile(r"\\[nrt]")
_LONG_ID_CHARS = 16


def normalize(term: str) -> str:
    """The one spelling under which a term is indexed and looked up."""
    text = _UNSTORABLE.sub("", term).casefold().strip()[:MAX_TERM_CHARS].strip()
    if _UUID.fullmatch(text) or _CNPJ.fullmatch(text):
        return squeeze(text)
    if _NUMBER.fullmatch(text) and 10 <= len(digits := squeeze(text)) <= 14:
        phone = _WITH_COUNTRY.fullmatch(digits)
        return phone[1] if phone else digits
    return text


def candidates(pasted: str) -> list[str]:
    """The terms to look up, best first: the whole text, trace ids, other ids, plain words."""
    terms: dict[str, None] = {}
    for piece in _pieces(_UNSTORABLE.sub("", pasted[:MAX_PASTED_CHARS]).casefold().strip()):
        if len(piece) <= MAX_TERM_CHARS and (term := normalize(piece)):
            terms[term] = None
            if len(terms) == MAX_CANDIDATES:
                break
    return list(terms)


def _pieces(whole: str) -> Iterator[str]:
    if "\n" not in whole:
        yield whole
        yield whole.strip("\"'`“”‘’<>[]{},;. ")
    text = _LINE_ESCAPE.sub(" ", unquote(whole)).casefold()
    yield from (name.rstrip(".:-") for name in _NAMED_TRACE_ID.findall(text))
    yield from _BARE_TRACE_ID.findall(text)
    words = [word.rstrip(".:@+-") for word in _WORD.findall(text) if not _TIME.fullmatch(word)]
    # An id may hold colons, and may also follow one, as in "key:abc".
    words += [part for word in words if ":" in word for part in word.split(":", 1)]
    words += [part for word in words if ":" in word for part in word.split(":")]
    ids = [word for word in words if any(char.isdigit() for char in word)]
    yield from (word for word in ids if len(word) >= _LONG_ID_CHARS)
    yield from (text[start:end] for start, end in pattern_spans(text))
    yield from _INNER_ID.findall(text)
    # Short numbers in a log line are statuses and durations, not somebody's reference.
    yield from (word for word in ids if len(word) > 3)
    yield from (word for word in words if len(word) > 3)

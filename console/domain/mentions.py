"""The parts of a pasted text that may name an operation or a customer."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from console.domain.copied_text import plain_text
from console.domain.identity import squeeze
from console.domain.personal_data import UUID, pattern_spans
from console.domain.search_terms import MAX_TERM_CHARS, normalize


class Weight(IntEnum):
    """What it means when a mention matches, and when it does not."""

    CHANCE = 1  # a word or a number: a match may be a coincidence, as for duration_ms=1234
    LIKELY = 2  # a match is meant, but a miss says nothing
    ASKED = 3  # plainly an id or a personal value, so a miss must be reported


class Mention(NamedTuple):
    text: str
    term: str  # as it would be indexed
    start: int  # in the plain text, where mentions may overlap
    end: int
    weight: Weight
    is_labelled: bool  # the value of some name, as in status=500
    is_rejoined: bool = False  # two or three words, read as one


_TRACE_ID = rf"(?<![0-9a-z])(?:[0-9a-f]{{32}}|{UUID})(?![0-9a-z])"
_INNER_ID = re.compile(rf"(?:wdr|dep)_{UUID}|{_TRACE_ID}")
_WORD = re.compile(r"[^\W_](?:[\w.:@+-]*[^\W_])?")
_UNTRIMMED_WORD = re.compile(r"\w[\w.:@+-]*")
_PART = re.compile(r"[^\W_](?:[^:]*[^\W_])?")
_LINE = re.compile(r"[^\n]+")
_WRAPPING = "\"'`“”\u2018\u2019<>[]{},;.*_~|•- "
_TIME_OR_AMOUNT = re.compile(
    r"\d{4}-\d\d-\d\d(?:t[\d:.+z-]*)?|\d\d?:\d\d[\d:.+z-]*|\d{1,12}\.\d{1,2}"
)
_LABEL = re.compile(
    r"(?<![\w.-])((?:\w{1,16} (?=id\b|key\b))?[\w.-]{1,64})[\\\"'`* ]{0,4}[:=][\\\"'`*_ ]{0,4}"
)
_OUR_LABEL = re.compile(
    r"(?:(?:trace|request|external|gateway|endtoend|e2e|operation|withdrawal|deposit|payment"
    r"|customer)(?:id|ref)|trace|idempotencykey|pixkey|chavepix|cpf|cnpj|documento?)$"
)
# Log lines are full of ids that no operation has.
_OTHER_LABEL = re.compile(
    r"(?:span|(?<!trace)parent|nonce|signature|host|hostname|pod|container|commit|version|session|thread"
    r"|time|timestamp|email|phone)(?:id)?$|keyid$"
)
_LONG_ID = re.compile(r"(?=(?:\D*\d){4}|.*(?=[a-z]*\d)[a-z\d]{12})[\w:-]{16,}|[a-f]{32}")
_SHORT_ID = re.compile(r"(?=.*\d)(?=.*[a-z]).{5,}|.+@.+")
_DATUM = re.compile(r"[\d@]")
# What may be between two halves of an id: a line break with its margins, or, since a one-line
# search box turns line breaks into spaces, only those.
_WRAP = re.compile(r"([_-]{0,2})(?: +|[^\w,;\n-]*\n[^\w,;-]*)([_-]?)")
_RANDOM_ID_CHARS = 32  # no two words make up an id of this length by chance


def mentions_in(pasted: str) -> list[Mention]:
    """In the order of the text, with the longer of two that start together first."""
    text = plain_text(pasted).casefold()
    labels = {match.end(): squeeze(match[1]) for match in _LABEL.finditer(text)}
    words = list(_WORD.finditer(text))
    found = [
        *_lines(text),
        *(mention for word in words for mention in _in_word(word, labels)),
        *_personal(text, labels),
        *_rejoined(text, words),
    ]
    found += _as_pasted(pasted, found, len(text))
    usable = (each for each in found if len(each.text) <= MAX_TERM_CHARS and each.term)
    return sorted(usable, key=lambda each: (each.start, -each.end, -each.weight))


def _mention(text: str, start: int, end: int, weight: Weight, label: str | None = None) -> Mention:
    return Mention(text, normalize(text), start, end, weight, label is not None)


def _lines(text: str) -> Iterator[Mention]:
    """A customer's reference may hold anything. What is alone on its line was put there to find."""
    for line in _LINE.finditer(text):
        bare = line[0].strip(_WRAPPING)
        start = line.start() + line[0].find(bare)
        is_datum = _WORD.fullmatch(bare) and _DATUM.search(bare) and ":" not in bare
        if is_datum and not _TIME_OR_AMOUNT.fullmatch(bare):
            yield _mention(bare, start, start + len(bare), Weight.ASKED)
        else:
            weight = Weight.CHANCE if "\n" in text else Weight.LIKELY
            yield _mention(bare, start, start + len(bare), weight)


def _in_word(word: re.Match[str], labels: dict[int, str]) -> Iterator[Mention]:
    text, (start, end) = word.string, word.span()
    if _TIME_OR_AMOUNT.fullmatch(word[0]):
        return
    spans = {(start, end)}
    if ":" in word[0]:  # an id may hold colons, and may also follow one, as in "key:abc"
        parts = [part.span() for part in _PART.finditer(text, start, end)]
        spans |= {*parts, (parts[1][0], end)}
    for first, last in spans:
        if last - first <= MAX_TERM_CHARS:
            value, label = text[first:last], labels.get(first)
            weight = _weight(value, label)
            if value.count(":") == 1 and label is None:  # more often a label and its value
                weight = min(weight, Weight.LIKELY)
            if len(value) > 3 or weight is Weight.ASKED:
                yield _mention(value, first, last, weight, label)
    if word[0].startswith("cnl_"):  # a cancel's key, which is indexed only once it is sent
        yield _mention(word[0].removeprefix("cnl_"), start, end, Weight.LIKELY)
    for inner in _INNER_ID.finditer(text, start, end):
        if inner.span() not in spans:
            yield _mention(inner[0], *inner.span(), Weight.CHANCE)


def _weight(value: str, label: str | None) -> Weight:
    if label and _OUR_LABEL.search(label):
        is_blank = value.isalpha() and len(value) < 10  # null, unknown, undefined
        return Weight.CHANCE if is_blank else Weight.ASKED
    if label and _OTHER_LABEL.search(label):
        return Weight.CHANCE
    if _LONG_ID.fullmatch(value):
        return Weight.ASKED
    return Weight.LIKELY if _SHORT_ID.fullmatch(value) else Weight.CHANCE


def _personal(text: str, labels: dict[int, str]) -> Iterator[Mention]:
    for start, end in pattern_spans(text):
        label = labels.get(start)
        weight = Weight.LIKELY if label and _OTHER_LABEL.search(label) else Weight.ASKED
        yield _mention(text[start:end], start, end, weight, label)


def _rejoined(text: str, words: list[re.Match[str]]) -> Iterator[Mention]:
    """An id that was wrapped over two or three lines. A hyphen at a break may not be its own."""
    for at, first in enumerate(words):
        heads, previous = {first[0]}, first
        for word in words[at + 1 : at + 3]:
            wrap = _WRAP.fullmatch(text, previous.end(), word.start())
            if not wrap or min(len(previous[0]), len(word[0])) >= _RANDOM_ID_CHARS:
                break
            joints = {wrap[1] + wrap[2], wrap[1].removesuffix("-") + wrap[2]}
            heads, previous = {head + joint + word[0] for head in heads for joint in joints}, word
            for whole in sorted(heads):
                if len(whole) >= (11 if "\n" in wrap[0] else 16) and _DATUM.search(whole):
                    weight = Weight.LIKELY if len(whole) >= _RANDOM_ID_CHARS else Weight.CHANCE
                    mention = _mention(whole, first.start(), word.end(), weight)
                    yield mention._replace(is_rejoined=True)


def _as_pasted(pasted: str, found: list[Mention], length: int) -> Iterator[Mention]:
    """Values are indexed as they came, so a stored one may hold what was taken out of the paste."""
    if "\n" not in pasted.strip():
        yield _mention(pasted, 0, length, Weight.LIKELY)
    words = {word.rstrip(".:") for word in _UNTRIMMED_WORD.findall(pasted.casefold())}
    odd = {plain: word for word in words if (plain := plain_text(word).strip("_-")) != word}
    yield from [each._replace(term=normalize(odd[each.text])) for each in found if each.text in odd]

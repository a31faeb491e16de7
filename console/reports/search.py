"""Finding operations from whatever a person pastes. Every look-up is by an index."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import bindparam, select

from console.domain.masking import mask_text, mask_value
from console.domain.search_terms import MAX_CANDIDATES, MAX_PASTED_CHARS, candidates, normalize
from console.domain.text import N_, InvalidInput
from console.reports.queue.rows import LINES, Line, read_lines
from console.store.tables.history import Term
from console.store.tables.operations import OperationRow
from console.store.transaction import Reading

MAX_IDS = 1000
MAX_OF_CUSTOMER = 200

_DISTINCTIVE_CHARS = 16  # a shorter id may be in a log line by chance
_LONG_ID = re.compile(r"(?<![\w-])(?=[\w-]{0,128}\d)[\w-]{16,128}(?![\w-])")
_NAME = r"(?:trace|request)[_ -]?ids?"
_NAMED_TRACE_ID = re.compile(rf"{_NAME}[\\\"' ]{{0,4}}[:=][\\\"' ]{{0,4}}([\w-]{{8,128}})")
_TRACE_ID = re.compile(r"[0-9a-f]{32}")
_OWN_ID = re.compile(r"op_[0-9a-f]{32}")

_BY_TERM = (
    select(Term.term, Term.operation_id, Term.attempt_number)
    .where(Term.term.in_(bindparam("terms", expanding=True)))
    .order_by(Term.operation_id.desc())  # ids begin with their time
    .limit(bindparam("limit"))
)


class Hit(NamedTuple):
    term: str  # masked, if it is personal
    operation_id: str
    attempt: int | None


@dataclass(frozen=True, slots=True)
class Found:
    hits: Sequence[Hit]  # best first
    missing: Sequence[str] = ()  # of several ids that were pasted
    is_partial: bool = False  # there was more to look up, or to find, than one search takes

    @property
    def only(self) -> Hit | None:
        """The place to go straight to."""
        is_one = len({hit.operation_id for hit in self.hits}) == 1
        return self.hits[0] if is_one and not self.missing else None


def search(reading: Reading, pasted: str) -> Found:
    if len(pasted) > MAX_PASTED_CHARS:
        raise InvalidInput("q", N_("Use at most %(most)s characters."), most=MAX_PASTED_CHARS)
    text = pasted.casefold()
    listed = _at_most(_LONG_ID.findall(text))
    if len(listed) > 1 and not re.search(r"[a-z]", re.sub(_NAME, "", _LONG_ID.sub("", text))):
        return _search_list(reading, listed)
    return _search_text(reading, text)


def lines_of(reading: Reading, found: Found) -> list[tuple[Line, list[Hit]]]:
    """Each operation once, with what found it."""
    hits: dict[str, list[Hit]] = {}
    for hit in found.hits:
        hits.setdefault(hit.operation_id, []).append(hit._replace(term=mask_text(hit.term)))
    lines = {line.id: line for line in read_lines(reading, LINES.where(OperationRow.id.in_(hits)))}
    return [(lines[operation_id], its_hits) for operation_id, its_hits in hits.items()]


def _search_list(reading: Reading, ids: list[str]) -> Found:
    """Nothing but ids, as from a column of a spreadsheet: each one is found or reported."""
    spellings = {pasted: candidates(pasted) for pasted in ids}
    hits = _id_hits(reading, [term for terms in spellings.values() for term in terms])
    found = {hit.term for hit in hits}
    left = {pasted: terms for pasted, terms in spellings.items() if found.isdisjoint(terms)}
    personal = _personal_hits(reading, [term for terms in left.values() for term in terms])
    found = {hit.term for hit in personal}
    missing = [pasted for pasted, terms in left.items() if found.isdisjoint(terms)]
    hits.sort(key=lambda hit: hit.attempt is None)
    return Found(hits + _masked(personal), missing, len(personal) > MAX_OF_CUSTOMER)


def _search_text(reading: Reading, text: str) -> Found:
    terms = candidates(text)
    named = _at_most(map(normalize, _NAMED_TRACE_ID.findall(text)))
    hits = _id_hits(reading, [*named, *terms])
    traced = [hit for hit in hits if hit.attempt is not None]
    # One line may name two trace ids: the platform's own, and the gateway's.
    if len(named) <= 2 and (only := Found(traced).only):
        return Found([only])
    is_partial = len(terms) == MAX_CANDIDATES and not named
    distinctive = [hit for hit in hits if hit.attempt or len(hit.term) >= _DISTINCTIVE_CHARS]
    if traced or len(named) > 2:
        found = {hit.term for hit in hits}
        asked = named or filter(_TRACE_ID.fullmatch, terms)
        return Found(distinctive, [term for term in asked if term not in found], is_partial)
    if distinctive:
        return Found(distinctive, is_partial=is_partial)
    personal = _personal_hits(reading, terms)
    is_partial = is_partial or len(personal) > MAX_OF_CUSTOMER
    return Found(hits + _masked(personal), is_partial=is_partial)


def _at_most(ids: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(ids))
    if len(distinct) > MAX_IDS:
        raise InvalidInput("q", N_("Paste at most %(most)s ids at a time."), most=MAX_IDS)
    return distinct


def _id_hits(reading: Reading, terms: list[str]) -> list[Hit]:
    place = {term: at for at, term in enumerate(dict.fromkeys(terms))}
    hits = _look_up(reading, place, limit=4 * MAX_IDS)
    if own := list(filter(_OWN_ID.fullmatch, place)):
        existing = reading.scalars(select(OperationRow.id).where(OperationRow.id.in_(own)))
        hits += [Hit(operation_id, operation_id, None) for operation_id in existing]
    return sorted(hits, key=lambda hit: place[hit.term])


def _personal_hits(reading: Reading, terms: list[str]) -> list[Hit]:
    plain = {blind: term for term in terms for blind in reading.keyring.blinds(term)}
    hits = _look_up(reading, plain, limit=MAX_OF_CUSTOMER + 1)
    return [hit._replace(term=plain[hit.term]) for hit in hits]


def _masked(hits: list[Hit]) -> list[Hit]:
    return [hit._replace(term=mask_value(hit.term)) for hit in hits[:MAX_OF_CUSTOMER]]


def _look_up(reading: Reading, terms: Iterable[str], *, limit: int) -> list[Hit]:
    if not (wanted := list(terms)):
        return []
    rows = reading.connection().execute(_BY_TERM, {"terms": wanted, "limit": limit})
    return [Hit(*row) for row in rows]

"""The spelling in which ids and personal values are indexed for search."""

import re

from console.domain.identity import squeeze
from console.domain.personal_data import UUID

MAX_TERM_CHARS = 254  # the longest e-mail address

_UNSTORABLE = re.compile("[\x00-\x08\x0e-\x1f\u200b-\u200f\u202a-\u202e\ud800-\udfff\ufeff]")
_UUID = re.compile(UUID)
_NUMBER = re.compile(r"[\d\s()+./-]+")
_CNPJ = re.compile(r"[0-9a-z]{2}\.[0-9a-z]{3}\.[0-9a-z]{3}/[0-9a-z]{4}-?\d\d")
_WITH_COUNTRY = re.compile(r"55(\d{10,11})")


def normalize(term: str) -> str:
    """The one spelling under which a term is indexed and looked up. Stored terms depend on it."""
    text = _UNSTORABLE.sub("", term).casefold().strip()[:MAX_TERM_CHARS].strip()
    if _UUID.fullmatch(text) or _CNPJ.fullmatch(text):
        return squeeze(text)
    if _NUMBER.fullmatch(text) and 10 <= len(digits := squeeze(text)) <= 14:
        phone = _WITH_COUNTRY.fullmatch(digits)
        return phone[1] if phone else digits
    return text

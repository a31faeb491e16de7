"""Free text that a person types into a form."""

import unicodedata

from console.domain.text import N_, InvalidInput

MAX_TEXT_LENGTH = 2000


def typed_text(field: str, text: str | None, *, required: bool = True) -> str:
    cleaned = (text or "").replace("\r\n", "\n").strip()
    if required and not cleaned:
        raise InvalidInput(field, N_("This is required."))
    if len(cleaned) > MAX_TEXT_LENGTH:
        raise InvalidInput(field, N_("Use at most %(most)s characters."), most=MAX_TEXT_LENGTH)
    if any(unicodedata.category(char) in ("Cc", "Cs") and char not in "\n\t" for char in cleaned):
        raise InvalidInput(field, N_("Remove the control characters."))
    return cleaned

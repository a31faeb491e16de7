"""Shows a form again, with what was wrong beside its field."""

from collections.abc import Iterator
from contextlib import contextmanager

from console.access.throttle import THROTTLED
from console.domain.refusals import Refused
from console.domain.text import N_, InvalidInput, Message

NOT_OFFERED = N_("Choose one of the options in the list.")
BROKEN_LINK = N_("This link is broken. Start from the first page.")


class FormErrors:
    """`by_field` has the whole form's trouble under "form"."""

    def __init__(self, **field_of_refusal: str) -> None:
        self.by_field: dict[str, Message] = {}
        self.status = 200
        self._field_of_refusal = field_of_refusal

    @contextmanager
    def caught(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            self.by_field[error.field], self.status = error.message, 422
        except Refused as refused:
            why = refused.refusal
            if why.of_role:
                raise
            field = self._field_of_refusal.get(why.code)
            self.by_field[field or "form"] = why.message
            self.status = 422 if field else 429 if why.code == THROTTLED else 409

"""One call to a gateway, before it is signed."""

from dataclasses import dataclass, field
from enum import StrEnum

from console.domain.states import Kind


class Call(StrEnum):
    CREATE = "create"
    CANCEL = "cancel"
    FETCH = "fetch"
    LIST = "list"

    @property
    def has_effect(self) -> bool:
        return self in (Call.CREATE, Call.CANCEL)


@dataclass(frozen=True, slots=True)
class Request:
    call: Call
    kind: Kind
    path: str  # with its query, relative to base_url
    body: bytes = field(default=b"", repr=False)  # personal data
    key: str | None = None

    @property
    def method(self) -> str:
        return "POST" if self.call.has_effect else "GET"

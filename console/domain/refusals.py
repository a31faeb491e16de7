"""The two answers to "may this be done?"."""

from dataclasses import dataclass
from datetime import datetime

from console.domain.text import N_, Message


@dataclass(frozen=True, slots=True)
class Allowed:
    pass


@dataclass(frozen=True, slots=True)
class Refusal:
    code: str  # stable
    message: Message
    until: datetime | None = None  # when it may become allowed
    of_role: bool = False  # it is the person, not the state of things: HTTP 403 rather than 409


Decision = Allowed | Refusal
ALLOWED = Allowed()


def refusal(code: str, template: str, until: datetime | None = None, **values: object) -> Refusal:
    return Refusal(code, Message(template, values), until)


def role_refusal(template: str, code: str = "role") -> Refusal:
    return Refusal(code, Message(template), of_role=True)


STALE = refusal("stale", N_("This changed after the page was drawn. Look again before you act."))
NEEDS_SUPPORT = role_refusal(N_("This needs the support or finance role."))


class Refused(Exception):
    def __init__(self, why: Refusal) -> None:
        super().__init__(f"{why.code}: {why.message}")
        self.refusal = why


class NotFound(LookupError):
    """No such operation, request or run."""


def require(decision: Decision) -> None:
    if isinstance(decision, Refusal):
        raise Refused(decision)

"""Texts that rules produce and pages translate."""

from collections.abc import Mapping
from dataclasses import dataclass, field


def N_(text: str) -> str:
    """Mark a text for translation without translating it yet."""
    return text


@dataclass(frozen=True, slots=True)
class Message:
    template: str  # marked with N_, with %(name)s placeholders
    values: Mapping[str, object] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.template % self.values if self.values else self.template


class InvalidInput(ValueError):
    """Bad input from a person, a platform or a file. Nothing was stored."""

    def __init__(self, field: str, template: str, /, **values: object) -> None:
        self.field = field
        self.message = Message(template, values)
        super().__init__(f"{field}: {self.message}")

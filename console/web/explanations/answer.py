"""One of the three plain answers at the top of an operation's page."""

from dataclasses import dataclass
from datetime import datetime

from console.domain.states import Action
from console.domain.text import Message

Sentence = Message | str  # marked for translation, and not yet translated


@dataclass(frozen=True, slots=True)
class Answer:
    lead: Sentence
    details: tuple[Sentence, ...] = ()

    def also(self, *sentences: Sentence | None) -> "Answer":
        return Answer(self.lead, (*self.details, *filter(None, sentences)))


@dataclass(frozen=True, slots=True)
class Step:
    answer: Answer
    action: Action | None = None
    until: datetime | None = None  # the page counts down to it


def step(
    lead: str,
    *details: Sentence | None,
    action: Action | None = None,
    until: datetime | None = None,
) -> Step:
    return Step(Answer(lead).also(*details), action, until)

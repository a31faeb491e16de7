"""One of the three plain answers at the top of an operation's page."""

from dataclasses import dataclass

from console.domain.text import Message

Sentence = Message | str  # marked for translation, and not yet translated


@dataclass(frozen=True, slots=True)
class Answer:
    lead: Sentence
    details: tuple[Sentence, ...] = ()

    def also(self, *sentences: Sentence | None) -> "Answer":
        return Answer(self.lead, (*self.details, *filter(None, sentences)))

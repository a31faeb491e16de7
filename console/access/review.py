"""Who has access, for finance to confirm after a restore has revived whoever had it then."""

import hashlib
import json
from dataclasses import dataclass

from console.access.directory import Entry, every_token, everybody
from console.audit.record import record
from console.domain.actors import Actor
from console.domain.refusals import Refused, refusal
from console.domain.text import N_, InvalidInput
from console.store.tables.access import ApiToken
from console.store.transaction import Reading, Transaction

_CHANGED = refusal(
    "stale", N_("Who has access has changed since this page was drawn. Check the list again.")
)


@dataclass(frozen=True, slots=True)
class Access:
    people: list[Entry]
    tokens: list[ApiToken]

    @property
    def digest(self) -> str:
        people = [(person.id, person.email, sorted(roles)) for person, roles in self.people]
        tokens = [(token.id, token.name, token.scopes) for token in self.tokens]
        return hashlib.sha256(json.dumps([sorted(people), sorted(tokens)]).encode()).hexdigest()


def current_access(reading: Reading) -> Access:
    return Access(
        [entry for entry in everybody(reading) if entry.roles and not entry.person.disabled_at],
        [token for token in every_token(reading) if not token.revoked_at],
    )


def confirm_access(tx: Transaction, actor: Actor, digest: str) -> None:
    """`digest` is of the list that they were shown. Each of its lines gets an audit entry."""
    if not digest:
        raise InvalidInput("access", N_("Check who has access, and confirm the list."))
    access = current_access(tx)
    if digest != access.digest:
        raise Refused(_CHANGED)
    for person, roles in access.people:
        record(tx, actor, "confirm_access", person.email, roles=sorted(roles))
    for token in access.tokens:
        record(tx, actor, "confirm_access", token.id, name=token.name, scopes=token.scopes)

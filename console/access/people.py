"""Managing people."""

from collections.abc import Iterable

from console.access import accounts
from console.access.credentials import hash_password
from console.audit.record import attempting, record
from console.domain.actors import Actor
from console.domain.text import N_, InvalidInput
from console.runtime import Runtime
from console.store.tables.people import Person


def add_person(
    runtime: Runtime, actor: Actor, email: str, roles: Iterable[str], password: str
) -> Person:
    email, wanted = accounts.checked_email(email), accounts.checked_roles(roles)
    password_hash = hash_password(password)
    with attempting(runtime.store, actor, "add_person", email) as tx:
        if accounts.find_person(tx, email):
            raise InvalidInput("email", N_("Somebody has this e-mail already."))
        person = accounts.create_person(tx, email)
        accounts.replace_roles(tx, runtime.policy, person, wanted)
        person.password_hash = password_hash
        record(tx, actor, "add_person", email, roles=sorted(wanted))
        return person

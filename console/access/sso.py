"""Turns the claims of a verified ID token into a person, their roles and a session."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import select

from console.access import accounts, throttle
from console.access.sessions import open_session
from console.access.sign_in import UNKNOWN
from console.audit.record import attempting, record
from console.config import OidcSettings
from console.domain.actors import Actor, Role
from console.domain.refusals import Refusal, Refused, role_refusal
from console.domain.text import N_, InvalidInput
from console.runtime import Runtime
from console.store.tables.access import Proof
from console.store.tables.people import Person
from console.store.transaction import Transaction

_UNVERIFIED = role_refusal(
    N_("Your provider gave no verified e-mail address for you."), "email_unverified"
)
_NO_GROUP = role_refusal(N_("You are in no group that may use this console."), "no_group")
_DISABLED = role_refusal(N_("Your access has been disabled. Ask an admin."), "disabled")
_TAKEN = role_refusal(N_("Your e-mail belongs to another account here. Ask an admin."), "taken")


def with_claims(
    runtime: Runtime, oidc: OidcSettings, claims: Mapping[str, Any], address: str | None
) -> str:
    """Gives a session's secret."""
    email = _verified_email(claims)
    if email is None:
        record_failure(runtime, _UNVERIFIED, address)
        raise Refused(_UNVERIFIED)
    actor, roles = Actor(email, address=address), _roles(oidc, claims)
    with attempting(runtime.store, actor, "sign_in") as tx:
        person = _person(tx, actor, claims, may_join=bool(roles))
        if person.disabled_at:
            raise Refused(_DISABLED)
        if roles != accounts.roles_of(tx, person):
            accounts.replace_roles(tx, runtime.policy, person, roles)
            record(tx, actor, "set_roles", email, roles=sorted(roles), source="groups")
        if roles:
            record(tx, actor, "sign_in", proof=Proof.SSO)
            return open_session(tx, runtime, person.id, Proof.SSO)
    # Refused only now, so that the loss of the roles has been committed.
    record_failure(runtime, _NO_GROUP, address, email)
    raise Refused(_NO_GROUP)


def record_failure(
    runtime: Runtime, why: Refusal, address: str | None, email: str = UNKNOWN
) -> None:
    """Counted like a guess, so that a flood cannot fill the audit. Single sign-on never pauses."""
    actor = Actor(email, address=address)
    with suppress(Refused):
        throttle.begin_guess(runtime.store, actor, "sign_in", f"sso {email} {address}")
        with runtime.store.write() as tx:
            record(tx, actor, "sign_in", refusal=why.code)


def _verified_email(claims: Mapping[str, Any]) -> str | None:
    verified = claims.get("email_verified")
    if verified is not True and verified != "true":  # some providers send the word
        return None
    try:
        return accounts.checked_email(str(claims.get("email")))
    except InvalidInput:
        return None


def _roles(oidc: OidcSettings, claims: Mapping[str, Any]) -> frozenset[Role]:
    claimed = claims.get(oidc.groups_claim)
    groups = claimed if isinstance(claimed, list) else [claimed]
    return frozenset(
        role for role, giving in oidc.groups.items() if any(name in groups for name in giving)
    )


def _person(tx: Transaction, actor: Actor, claims: Mapping[str, Any], *, may_join: bool) -> Person:
    """Known by issuer and subject. An e-mail can be reassigned, so it only makes the link."""
    issuer = f"{claims['iss']} "
    subject = issuer + str(claims["sub"])
    linked = tx.scalar(select(Person).where(Person.sso_subject == subject))
    namesake = accounts.find_person(tx, actor.name)
    if linked:
        if namesake is None:
            accounts.void_requests_about(tx, linked)
            record(tx, actor, "change_email", linked.email)
            linked.email = actor.name
        elif namesake is not linked:
            raise Refused(_TAKEN)
        return linked
    if not may_join:
        raise Refused(_NO_GROUP)
    if namesake and (namesake.sso_subject or "").startswith(issuer):
        raise Refused(_TAKEN)
    person = namesake or accounts.create_person(tx, actor.name)
    person.sso_subject = subject
    # Or an admin could add a colleague's e-mail, keep the password, and wait for their groups.
    accounts.replace_password(tx, person, None)
    accounts.remove_two_step(tx, person)
    accounts.void_requests_about(tx, person)
    record(tx, actor, "link_sso", person.email)
    return person

"""Slows the guessing of passwords and codes. It counts in the database, for every process."""

import ipaddress
from datetime import datetime

from sqlalchemy import delete, or_, select

from console.audit.record import record
from console.domain.actors import Actor
from console.domain.clock import after
from console.domain.refusals import Refused, refusal
from console.domain.text import N_
from console.store.store import Store
from console.store.tables.access import Guess
from console.store.transaction import Reading, Transaction

THROTTLED = "throttled"
_WINDOW_S = 3600
_PER_ACCOUNT_AND_ADDRESS = 10
_PER_ACCOUNT = 40  # more than one address can reach, so one stranger cannot lock a person out
_PER_ADDRESS = 100  # an office shares one
_FIRST_PAUSE_S = 60
_LONGEST_PAUSE_S = 15 * 60


def begin_guess(store: Store, actor: Actor, action: str, email: str) -> str:
    """Count a guess before it is checked, so that many at once gain nothing. Gives its id."""
    address = _network(actor.address)
    with store.write() as tx:
        account = _account(tx, email)
        tx.execute(delete(Guess).where(Guess.at < after(tx.now, -_WINDOW_S)))
        pause = _pause(tx, account, address)
        if pause is None:
            guess_id = tx.new_id("gue")
            tx.add(
                Guess(
                    id=guess_id, account=account, address=address, at=tx.now, pause_recorded=False
                )
            )
            return guess_id
        until, last = pause
        if not last.pause_recorded:  # once a pause, or a flood would fill the audit
            last.pause_recorded = True
            record(tx, actor, action, refusal=THROTTLED)
    text = N_("Too many failed attempts. Try again after %(time)s.")
    raise Refused(refusal(THROTTLED, text, until, time=until))


def was_right(tx: Transaction, guess_id: str) -> None:
    tx.execute(delete(Guess).where(Guess.id == guess_id))


def forgive(tx: Transaction, email: str, address: str | None) -> None:
    """After a complete sign-in, the person's slips from that address no longer count."""
    tx.execute(
        delete(Guess).where(
            Guess.account == _account(tx, email), Guess.address == _network(address)
        )
    )


def forgive_everywhere(tx: Transaction, email: str) -> None:
    tx.execute(delete(Guess).where(Guess.account == _account(tx, email)))


def _pause(reading: Reading, account: str, address: str) -> tuple[datetime, Guess] | None:
    """When the longest pause in force ends, and the guess that began it."""
    related = select(Guess).where(or_(Guess.account == account, Guess.address == address))
    guesses = reading.scalars(related.order_by(Guess.at)).all()
    of_account = [guess for guess in guesses if guess.account == account]
    pauses = []
    for counted, allowed in (
        ([guess for guess in of_account if guess.address == address], _PER_ACCOUNT_AND_ADDRESS),
        (of_account, _PER_ACCOUNT),
        ([guess for guess in guesses if guess.address == address], _PER_ADDRESS),
    ):
        if len(counted) >= allowed:
            length_s = min(_FIRST_PAUSE_S * 2 ** (len(counted) - allowed), _LONGEST_PAUSE_S)
            pauses.append((after(counted[-1].at, length_s), counted[-1]))
    in_force = [pause for pause in pauses if pause[0] > reading.now]
    return max(in_force, key=lambda pause: pause[0], default=None)


def _account(reading: Reading, email: str) -> str:
    return reading.keyring.blind(f"account {email}")  # it may be a password in the wrong field


def _network(address: str | None) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address or ""
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))

"""A read-only test of a gateway's settings and profile against the gateway itself."""

import secrets
from collections.abc import AsyncIterator
from datetime import datetime

from console.domain.clock import Clock
from console.domain.replies import GatewayObject, Reply, Verdict
from console.domain.states import Kind
from console.gateway.client import GatewayClient
from console.gateway.findings import Finding, Grade, failed_call
from console.gateway.profile import Profile
from console.gateway.profile_auth import HmacScheme
from console.gateway.verdicts import list_items, parse_reply

SAMPLE_SIZE = 20
# Where no signature sets a window: the sweep's `updated_since` still compares the two clocks.
_MAX_SKEW_S = 300
_INCOMPLETE = (
    "A look-up does not read as complete, so it cannot prove that a payment is absent. "
    "Set lists.next_cursor or lists.has_more to the gateway's paging field. If its last page "
    "leaves that field out, set lists.omits_paging_on_last_page = true; if it never pages, "
    "set lists.never_pages = true."
)


async def check_gateway(client: GatewayClient, clock: Clock) -> AsyncIterator[Finding]:
    gateway, profile = client.gateway, client.gateway.profile
    request = gateway.list(Kind.WITHDRAWAL, limit=SAMPLE_SIZE)
    first = await client.call(request)
    let_in = first.status == 200 and parse_reply(first.body) is not None
    if let_in:
        yield Finding("credentials", Grade.OK, f"{gateway.settings.key_id} is accepted.")
    else:
        yield failed_call(profile, "credentials", first, "base_url and the profile's routes")
    if first.status is not None:
        yield _clock(profile, first, clock())
    if not let_in:
        return  # more bad signatures could get this address rate-limited

    if client.token_life_s > gateway.rules.token_life_s:
        text = f"Tokens last {client.token_life_s:.0f} s. Set token_life_s to that."
        yield Finding("token", Grade.FAILED, text)
    needed_s = gateway.rules.quiet_period_s
    if gateway.rules.key_retention_s <= needed_s:
        text = f"Nothing can be sent again unless key_retention_s is over {needed_s:.0f}."
        yield Finding("resends", Grade.FAILED, text)

    deposits = await client.call(gateway.list(Kind.DEPOSIT, limit=SAMPLE_SIZE))
    for kind, page in ((Kind.WITHDRAWAL, first), (Kind.DEPOSIT, deposits)):
        yield _shape(profile, kind, page)
        if page.verdict == Verdict.LISTED:
            yield await _filter(client, kind, page)
        if page.objects:
            yield await _fetch(client, kind, page.objects[0])


def _clock(profile: Profile, reply: Reply, now: datetime) -> Finding:
    theirs = reply.dated
    if theirs is None:
        return Finding("clock", Grade.UNPROVED, "The reply has no Date header to compare with.")
    ahead_s = (now - theirs).total_seconds()
    text = f"This machine is {abs(ahead_s):.0f} s {'ahead of' if ahead_s >= 0 else 'behind'} "
    text += "the gateway."
    window_s = profile.auth.max_skew_s if isinstance(profile.auth, HmacScheme) else _MAX_SKEW_S
    # Half the window: a signature is already up to a call's length old when it arrives.
    if abs(ahead_s) > window_s / 2:
        return Finding("clock", Grade.FAILED, f"{text} Set this machine's clock (NTP).")
    return Finding("clock", Grade.OK, text)


def _shape(profile: Profile, kind: Kind, page: Reply) -> Finding:
    topic = f"{kind} list"
    if page.verdict != Verdict.LISTED:
        return failed_call(profile, topic, page, f"routes.{kind}.list and lists.items")
    objects = page.objects
    count = len(list_items(profile, parse_reply(page.body)))
    faults = {
        "object.id, object.status and body.external_id": count - len(objects),
        "body.amount, body.amount_unit, object.paid_amount and object.refunded_amount": sum(
            found.amount_minor is None for found in objects
        ),
        "currency and body.currency": sum(found.currency != profile.currency for found in objects),
    }
    for suspects, bad in faults.items():
        if bad:
            text = f"{bad} of {count} objects do not read as expected. Check {suspects}."
            return Finding(topic, Grade.FAILED, text)
    if not objects:
        return Finding(topic, Grade.UNPROVED, f"Well formed, but there is no {kind} to read yet.")
    if unknown := sorted({found.status for found in objects} - set(profile.statuses)):
        text = f"Unknown statuses would stay pending: {', '.join(unknown)}. Add them to [statuses]."
        return Finding(topic, Grade.FAILED, text)
    return Finding(topic, Grade.OK, f"Every object reads as expected ({count} seen).")


async def _filter(client: GatewayClient, kind: Kind, page: Reply) -> Finding:
    """Proof of absence rests on this filter: it must hide all others, and never the one asked."""
    gateway, topic, suspect = client.gateway, f"{kind} filter", "lists.external_id_param"
    made_up = f"check_{secrets.token_hex(12)}"
    for external_id in (made_up, *(found.external_id for found in page.objects[:1])):
        reply = await client.call(gateway.look_up(kind, external_id))
        if reply.verdict != Verdict.LISTED:
            return failed_call(gateway.profile, topic, reply, suspect)
        listed = {found.external_id for found in reply.objects}
        if listed - {external_id}:
            text = f"Asked for one external_id, the gateway lists others. Check {suspect}."
            return Finding(topic, Grade.FAILED, text)
        if not reply.complete:
            return Finding(topic, Grade.FAILED, _INCOMPLETE)
        if external_id != made_up and not listed:
            text = f"{external_id} exists, but a look-up does not find it. Check {suspect}."
            return Finding(topic, Grade.FAILED, text)
    if not page.objects:
        return Finding(topic, Grade.UNPROVED, f"Run the check again once there is a {kind}.")
    return Finding(topic, Grade.OK, "It finds a real external_id, and nothing for a made-up one.")


async def _fetch(client: GatewayClient, kind: Kind, listed: GatewayObject) -> Finding:
    topic, suspects = f"{kind} fetch", f"routes.{kind}.fetch and object.root"
    reply = await client.call(client.gateway.fetch(kind, listed.id))
    if reply.verdict == Verdict.ACKNOWLEDGED and reply.objects[0].id == listed.id:
        return Finding(topic, Grade.OK, "A listed object can be fetched by its id.")
    return failed_call(client.gateway.profile, topic, reply, suspects)

"""One verdict for whatever a gateway, or anything in front of it, answers."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from typing import Any

from console.domain import strict_json
from console.domain.causes import Cause
from console.domain.replies import Reply, Verdict
from console.domain.states import Kind
from console.domain.text import InvalidInput
from console.gateway.objects import is_partial, read_object
from console.gateway.paging import is_last_page
from console.gateway.problems import Problem, read_problem
from console.gateway.profile import Profile
from console.gateway.profile_parts import Errors
from console.gateway.request import Call
from console.gateway.retry_after import read_http_date, read_retry_after
from console.gateway.values import as_id, pick

_MAX_CURSOR_LENGTH = 2048


def parse_reply(body: bytes) -> Any:
    """None for what is not JSON."""
    try:
        return strict_json.loads(body, mend_text=True)
    except InvalidInput:
        return None


def list_items(profile: Profile, document: Any) -> Any:
    return pick(document, profile.lists.items) if profile.lists.items else document


def read_trace_id(profile: Profile, headers: Mapping[str, str], document: Any = None) -> str | None:
    in_header = as_id(headers.get((profile.trace_header or "").lower()))
    in_body = pick(document, profile.errors.trace_id)
    return (as_id(in_body) if isinstance(in_body, str) else None) or in_header


def read_reply(
    profile: Profile,
    call: Call,
    kind: Kind,
    status: int,
    headers: Mapping[str, str],
    body: bytes,
    now: datetime | None = None,
) -> Reply:
    """`headers` have been through `safe_headers`."""
    document = parse_reply(body)
    problem = read_problem(profile.errors, document)
    replayed = headers.get((profile.key.replay_header or "").lower(), "").lower() == "true"
    reply = partial(
        Reply,
        status=status,
        trace_id=read_trace_id(profile, headers, document),
        replayed=replayed,
        retry_after_s=read_retry_after(headers, now),
        dated=read_http_date(headers.get("date")),
        headers=headers,
        body=body,
    )

    if problem and 400 <= status < 600:
        verdict, doubtful, our_cause = _judge(profile.errors, status, problem, replayed)
        existing = pick(document, profile.errors.existing) if verdict == Verdict.DUPLICATE else None
        found = read_object(profile, kind, existing)
        return reply(
            verdict,
            doubtful=doubtful and call.has_effect,
            cause=problem.code or our_cause,
            objects=(found,) if found else (),
            is_problem=True,
            invalid_fields=problem.invalid_fields,
            correctable=_is_correctable(profile, problem),
        )

    if call == Call.LIST:
        items = list_items(profile, document)
        if status == 200 and isinstance(items, list) and not problem:
            objects = tuple(filter(None, (read_object(profile, kind, item) for item in items)))
            cursor = pick(document, profile.lists.next_cursor)
            is_last = is_last_page(profile.lists, document, items, headers)
            return reply(
                Verdict.LISTED,
                objects=objects,
                complete=is_last and len(objects) == len(items),
                next_cursor=as_id(cursor, _MAX_CURSOR_LENGTH),
            )
    elif 200 <= status < 300:
        root = profile.object.root
        stated = pick(document, root) if root else document
        found = read_object(profile, kind, stated)
        if found and not (status == 202 and is_partial(profile, stated)):
            return reply(Verdict.ACKNOWLEDGED, objects=(found,))
        is_bare = not body.strip() or (isinstance(document, dict) and not problem)
        if status == 202 and call.has_effect and (found or (profile.object.bare_202 and is_bare)):
            return reply(Verdict.ACCEPTED)

    return reply(Verdict.INCONCLUSIVE, doubtful=call.has_effect, cause=Cause.UNREADABLE_REPLY)


def _is_correctable(profile: Profile, problem: Problem) -> bool:
    beyond_a_reissue = profile.errors.uncorrectable_codes | profile.errors.blocked_codes
    return problem.code not in beyond_a_reissue and profile.is_correctable_fault(
        problem.invalid_fields
    )


def _judge(
    errors: Errors, status: int, problem: Problem, replayed: bool
) -> tuple[Verdict, bool, Cause]:
    """The verdict, whether it leaves doubt, and our cause if the gateway gave no code."""
    code = problem.code
    if status >= 500:
        return Verdict.INCONCLUSIVE, True, Cause.GATEWAY_ERROR
    if status == 429:
        return Verdict.RATE_LIMITED, False, Cause.RATE_LIMITED
    if status == 408:
        return Verdict.INCONCLUSIVE, True, Cause.TIMEOUT
    if status in errors.in_progress_statuses:
        return Verdict.INCONCLUSIVE, True, Cause.IN_PROGRESS
    if code in errors.key_reused_codes:
        return Verdict.KEY_REUSED, True, Cause.GATEWAY_ERROR
    if code in errors.duplicate_codes:
        return Verdict.DUPLICATE, False, Cause.GATEWAY_ERROR
    if code in errors.seen_before_codes:
        return Verdict.UNAUTHORIZED, True, Cause.CREDENTIALS
    if code in errors.retry_codes or problem.retryable:
        return Verdict.INCONCLUSIVE, True, Cause.GATEWAY_ERROR
    # A replay is the key's recorded answer: mending our credentials would not change it.
    if status in (401, 403) and not replayed:
        return Verdict.UNAUTHORIZED, False, Cause.CREDENTIALS
    cause = Cause.INVALID_FIELDS if problem.invalid_fields else Cause.DECLINED
    return Verdict.REFUSED, False, cause

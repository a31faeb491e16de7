"""A gateway's error, laid out and masked. A member of the wrong type is left to the raw reply."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from console.domain.replies import GatewayObject
from console.domain.states import Kind
from console.gateway import Gateway
from console.gateway.objects import read_object
from console.gateway.profile_parts import Errors
from console.gateway.values import as_text, pick
from console.gateway.verdicts import parse_reply
from console.reports.mask import Mask

_MOST_ITEMS = 20
_MOST_CHARS = 400


@dataclass(frozen=True, slots=True)
class FieldError:
    field: str
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class LaidOut:
    members: list[tuple[str, str]]
    fields: list[FieldError]
    existing: GatewayObject | None


def lay_out(body: bytes | None, gateway: Gateway | None, kind: Kind, mask: Mask) -> LaidOut | None:
    document = parse_reply(body) if body else None
    if gateway is None or not isinstance(document, dict):
        return None
    errors = gateway.profile.errors
    shown_elsewhere = (errors.trace_id, "status")
    code = pick(document, errors.code)
    plain = [
        (name, str(value).lower() if isinstance(value, bool) else value)
        for name, value in document.items()
        if isinstance(value, str | int | Decimal) and value != "" and name not in shown_elsewhere
        if name == errors.code or not (code and str(value).endswith(str(code)))  # title and type
    ]
    members = mask.json(dict(plain[:_MOST_ITEMS]))
    return LaidOut(
        [(_cut(name), _cut(str(value))) for name, value in members.items()],
        [
            FieldError(*(_cut(mask.text(as_text(part)) or "") for part in parts))
            for parts in _field_errors(document, errors)[:_MOST_ITEMS]
        ],
        read_object(gateway.profile, kind, pick(document, errors.existing)),
    )


def _field_errors(document: dict[str, Any], errors: Errors) -> list[tuple[object, object, object]]:
    listed, mapped = pick(document, errors.fields), pick(document, errors.message)
    if isinstance(listed, list):
        items = (item for item in listed if isinstance(item, dict))
        return [(pick(i, errors.field_name), i.get("reason"), i.get("message")) for i in items]
    if isinstance(mapped, dict):
        return [
            (field, None, message)
            for field, messages in mapped.items()
            for message in (messages if isinstance(messages, list) else [messages])
        ]
    return []


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARS else text[:_MOST_CHARS] + "…"

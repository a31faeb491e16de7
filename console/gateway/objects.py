"""Reading a deposit or withdrawal as the gateway holds it."""

from typing import Any

from console.domain import strict_json
from console.domain.money import MAX_AMOUNT_MINOR
from console.domain.replies import GatewayObject
from console.domain.states import Kind, State
from console.gateway.payments import read_customer, read_destination, stated_currency
from console.gateway.profile import Profile
from console.gateway.values import as_id, as_label, as_listed, as_minor, as_moment, as_text, pick

MAX_STATUS_LENGTH = 64
_OTHER_NAMES_OF_BRL = ("R$", "986")  # its sign, and its number in ISO 4217
_MAX_REASONS = 20
_MAX_REASON_LENGTH = 255


def read_object(profile: Profile, kind: Kind, document: Any) -> GatewayObject | None:
    """None unless it has an id, an external_id and a status."""
    fields = profile.object
    gateway_id = as_id(pick(document, fields.id))
    external_id = as_id(pick(document, profile.body.external_id))
    status = as_text(pick(document, fields.status))
    if not (gateway_id and external_id and status):
        return None
    status = as_listed(status, profile.statuses)

    currency = _currency(stated_currency(profile, document))
    amount_minor = _amount_minor(profile, pick(document, profile.body.amount), currency)
    paid, paid_in = pick(document, fields.paid_amount), pick(document, fields.paid_currency)
    paid_currency = _currency(paid_in)
    paid_minor = _amount_minor(profile, paid, paid_currency or currency)
    returned = pick(document, fields.refunded_amount)
    returned_in = pick(document, fields.refunded_currency)
    is_in_kind = returned_in is None or _currency(returned_in) == currency
    returned_minor = _amount_minor(profile, returned, currency) if is_in_kind else None
    # An amount that we cannot read must fail the comparison, not pass for one never stated.
    if paid is not None and paid_minor is None:
        amount_minor = None
    elif paid_in is not None and paid_currency is None:
        currency = None
    if returned is not None and returned_minor is None:
        amount_minor = None

    version = pick(document, fields.version)
    return GatewayObject(
        id=gateway_id,
        external_id=external_id,
        status=as_label(status, MAX_STATUS_LENGTH),
        state=profile.statuses.get(status, State.PENDING),
        amount_minor=amount_minor,
        currency=currency,
        raw=strict_json.dumps(document),
        paid_amount_minor=paid_minor,
        paid_currency=paid_currency,
        returned_minor=returned_minor,
        destination=read_destination(profile, kind, document),
        customer=read_customer(profile, document),
        version=version if type(version) is int and 0 <= version < 2**63 else None,
        updated_at=as_moment(pick(document, fields.updated_at)),
        end_to_end_id=as_id(pick(document, fields.end_to_end_id)),
        reasons=_reasons(pick(document, fields.reasons)),
    )


def is_partial(profile: Profile, document: Any) -> bool:
    """It leaves out the amount or the currency, so it cannot be compared with our request."""
    return pick(document, profile.body.amount) is None or stated_currency(profile, document) is None


def _currency(value: object) -> str | None:
    code = (as_text(value) or "").strip().upper()
    if code in _OTHER_NAMES_OF_BRL:
        return "BRL"
    return code if len(code) == 3 and code.isalpha() else None


def _amount_minor(profile: Profile, value: object, currency: str | None) -> int | None:
    minor = as_minor(value, profile.body.amount_unit, currency or profile.currency)
    return minor if minor is not None and 0 <= minor <= MAX_AMOUNT_MINOR else None


def _reasons(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        return ()
    texts = [item for item in value if isinstance(item, str)]
    return tuple(as_label(text, _MAX_REASON_LENGTH) for text in texts[:_MAX_REASONS])

"""Reading a deposit or withdrawal as the gateway holds it."""

from typing import Any

from console.domain import strict_json
from console.domain.money import MAX_AMOUNT_MINOR
from console.domain.replies import GatewayObject
from console.domain.states import Kind, State
from console.gateway.payments import as_currency, read_currency, read_customer, read_destination
from console.gateway.profile import Profile
from console.gateway.values import as_id, as_label, as_minor, as_moment, as_text, pick

MAX_STATUS_LENGTH = 64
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

    amount_minor = _amount_minor(profile, pick(document, profile.body.amount))
    currency = read_currency(profile, document)
    paid = pick(document, fields.paid_amount)
    paid_minor = _amount_minor(profile, paid)
    paid_in = pick(document, fields.paid_currency)
    paid_currency = as_currency(paid_in)
    # A paid amount that we cannot read must fail the comparison, not pass for one never stated.
    if paid is not None and paid_minor is None:
        amount_minor = None
    elif paid_in is not None and paid_currency is None:
        currency = None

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
        destination=read_destination(profile, kind, document),
        customer=read_customer(profile, document),
        version=version if type(version) is int and 0 <= version < 2**63 else None,
        updated_at=as_moment(pick(document, fields.updated_at)),
        end_to_end_id=as_id(pick(document, fields.end_to_end_id)),
        reasons=_reasons(pick(document, fields.reasons)),
    )


def _amount_minor(profile: Profile, value: object) -> int | None:
    minor = as_minor(value, profile.body.amount_unit)
    return minor if minor is not None and 0 <= minor <= MAX_AMOUNT_MINOR else None


def _reasons(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        return ()
    texts = [item for item in value if isinstance(item, str)]
    return tuple(as_label(text, _MAX_REASON_LENGTH) for text in texts[:_MAX_REASONS])

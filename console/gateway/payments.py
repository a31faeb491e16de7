"""Reading what a request body asks for."""

from typing import Any

from console.domain import strict_json
from console.domain.money import check_amount
from console.domain.replies import Customer, Payment
from console.domain.states import Kind
from console.domain.text import N_, InvalidInput
from console.gateway.profile import Profile
from console.gateway.values import as_minor, as_text, is_number, pick

# Above what the gateways accept, so that their own refusal, which a reissue can mend, comes first.
MAX_LENGTHS = {"customer_ref": 128, "name": 255, "email": 320, "document": 64, "destination": 255}


def read_payment(profile: Profile, kind: Kind, body: bytes) -> Payment:
    if len(body) > profile.max_body_bytes:
        template = N_("The body is larger than %(limit)s bytes.")
        raise InvalidInput("body", template, limit=profile.max_body_bytes)
    document = strict_json.loads(body)
    if not isinstance(document, dict):
        raise InvalidInput("body", N_("The body must be a JSON object."))
    external_id = _external_id(profile, document)
    amount_minor = _amount_minor(profile, document)
    if read_currency(profile, document) != profile.currency:
        template = N_("The currency must be %(currency)s.")
        raise InvalidInput(f"body.{profile.body.currency}", template, currency=profile.currency)
    for name, limit in MAX_LENGTHS.items():
        path = getattr(profile.body, name)
        if len(as_text(pick(document, path)) or "") > limit:
            template = N_("The text is longer than %(limit)s characters.")
            raise InvalidInput(f"body.{path}", template, limit=limit)
    return Payment(
        external_id,
        amount_minor,
        profile.currency,
        read_customer(profile, document),
        read_destination(profile, kind, document),
    )


def read_currency(profile: Profile, document: Any) -> str | None:
    fields = profile.body
    value = pick(document, fields.currency)
    if value is None and not (fields.currency and fields.currency_required):
        return profile.currency
    return as_currency(value)


def as_currency(value: object) -> str | None:
    return value if isinstance(value, str) and len(value) == 3 and value.isalpha() else None


def read_customer(profile: Profile, document: Any) -> Customer:
    names = ("customer_ref", "name", "email", "document")
    return Customer(*[_text(profile, document, name) for name in names])


def read_destination(profile: Profile, kind: Kind, document: Any) -> str | None:
    return _text(profile, document, "destination") if kind == Kind.WITHDRAWAL else None


def _text(profile: Profile, document: Any, name: str) -> str | None:
    text = as_text(pick(document, getattr(profile.body, name)))
    return text and text[: MAX_LENGTHS[name]]


def _external_id(profile: Profile, document: Any) -> str:
    value = pick(document, profile.body.external_id)
    if not isinstance(value, str) or not profile.is_valid_external_id(value):
        raise InvalidInput(
            f"body.{profile.body.external_id}",
            N_("The external_id must be a string that matches %(pattern)s."),
            pattern=profile.external_id_pattern.pattern,
        )
    return value


def _amount_minor(profile: Profile, document: Any) -> int:
    fields = profile.body
    field = f"body.{fields.amount}"
    value = pick(document, fields.amount)
    if value is None:
        raise InvalidInput(field, N_("The amount is missing."))
    if not is_number(value):
        raise InvalidInput(field, N_("The amount must be a JSON number."))
    if fields.amount_unit == "minor" and type(value) is not int:
        # Even 125.00: whoever wrote that meant reais, and would pay a hundredth of it.
        raise InvalidInput(field, N_("The amount must be a whole number of centavos."))
    return check_amount(as_minor(value, fields.amount_unit), field)

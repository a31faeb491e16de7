"""Reading what a request body asks for."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from console.domain import strict_json
from console.domain.identity import squeeze, whole_document
from console.domain.money import check_amount
from console.domain.replies import Customer, Payment
from console.domain.states import Kind
from console.domain.text import N_, InvalidInput
from console.gateway.profile import Profile
from console.gateway.values import as_listed, as_minor, as_text, is_number, pick

# Above what the gateways accept, so that their own refusal, which a reissue can mend, comes first.
MAX_LENGTHS = {"customer_ref": 128, "name": 255, "email": 320, "document": 64, "destination": 255}

_DOCUMENT_DIGITS = {"cpf": 11, "cnpj": 14}
_NATIONAL_PHONE_DIGITS = 11
_NUMERIC_KEY = re.compile(r"[\d ().-]{1,32}", re.ASCII)


def read_payment(profile: Profile, kind: Kind, body: bytes) -> Payment:
    if len(body) > profile.max_body_bytes:
        template = N_("The body is larger than %(limit)s bytes.")
        raise InvalidInput("body", template, limit=profile.max_body_bytes)
    document = strict_json.loads(body)
    if not isinstance(document, dict):
        raise InvalidInput("body", N_("The body must be a JSON object."))
    external_id = _external_id(profile, document)
    amount_minor = _amount_minor(profile, document)
    if stated_currency(profile, document) != profile.currency:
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


def stated_currency(profile: Profile, document: Any) -> Any:
    fields = profile.body
    value = pick(document, fields.currency)
    if value is None and not (fields.currency and fields.currency_required):
        return profile.currency
    return value


def read_customer(profile: Profile, document: Any) -> Customer:
    fields = profile.body
    names = ("customer_ref", "name", "email", "document")
    ref, name, email, number = (_text(profile, document, name) for name in names)
    if number and type(pick(document, fields.document)) is int:
        stated = _type(document, fields.document_type, fields.document_types, _DOCUMENT_DIGITS)
        number = number.zfill(_DOCUMENT_DIGITS[stated]) if stated else whole_document(number)
    return Customer(ref, name, email, number)


def read_destination(profile: Profile, kind: Kind, document: Any) -> str | None:
    """A PIX key as its type has it: digits alone do not tell a CPF from a phone."""
    fields = profile.body
    key = _text(profile, document, "destination") if kind == Kind.WITHDRAWAL else None
    if key is None or not _NUMERIC_KEY.fullmatch(key):
        return key
    types = (*_DOCUMENT_DIGITS, "phone")
    stated = _type(document, fields.destination_type, fields.destination_types, types)
    if stated == "phone":
        digits = squeeze(key).lstrip("0")
        return f"+{digits}" if len(digits) > _NATIONAL_PHONE_DIGITS else f"+55{digits}"
    if type(pick(document, fields.destination)) is not int:
        return key
    if stated:
        return key.zfill(_DOCUMENT_DIGITS[stated])
    return whole_document(key) if len(key) < _NATIONAL_PHONE_DIGITS else key


def _type(
    document: Any, path: str | None, words: Mapping[Any, str], types: Iterable[str]
) -> str | None:
    """Which of our `types` the body states, in the gateway's `words` for them."""
    by_word = {words.get(name, name): name for name in types}
    return by_word.get(as_listed(as_text(pick(document, path)) or "", by_word))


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
    return check_amount(
        as_minor(value, fields.amount_unit, profile.currency), profile.currency, field
    )

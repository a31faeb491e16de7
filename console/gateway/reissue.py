"""The body of a reissue: a new external_id, a few corrections, and nothing else changed."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from stdnum.br import cnpj, cpf

from console.domain import strict_json
from console.domain.states import Kind
from console.domain.text import N_, InvalidInput
from console.gateway.payments import MAX_LENGTHS, read_payment
from console.gateway.profile import Profile

_EMAIL = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(\.[\w-]+)+")


def reissue_body(
    profile: Profile, kind: Kind, body: bytes, external_id: str, changes: Mapping[str, str]
) -> bytes:
    read_payment(profile, kind, body)
    fields = profile.body
    document = strict_json.loads(body)
    _put(document, fields.external_id, external_id)
    for name, typed in changes.items():
        if name not in profile.correctable:
            raise InvalidInput(name, N_("A reissue may not change this field."))
        value = _checked_text(name, typed)
        if name == "email" and not _EMAIL.fullmatch(value):
            raise InvalidInput(name, N_("This is not an e-mail address."))
        if name == "document":
            document_type, value = _document(value)
            if fields.document_type:
                word = fields.document_types.get(document_type, document_type)
                _put(document, fields.document_type, word)
        _put(document, profile.correctable[name], value)
    successor = strict_json.dumps(document)
    read_payment(profile, kind, successor)
    return successor


def _checked_text(name: str, typed: str) -> str:
    text = " ".join(typed.split())
    if not text or not text.isprintable():
        raise InvalidInput(name, N_("The text is empty or has a control character."))
    if len(text) > MAX_LENGTHS[name]:
        template = N_("The text is longer than %(limit)s characters.")
        raise InvalidInput(name, template, limit=MAX_LENGTHS[name])
    return text


def _document(text: str) -> tuple[Literal["cpf", "cnpj"], str]:
    if cpf.is_valid(text):
        return "cpf", cpf.compact(text)
    if cnpj.is_valid(text):
        return "cnpj", cnpj.compact(text)
    raise InvalidInput("document", N_("This is not a valid CPF or CNPJ."))


def _put(document: dict[str, Any], path: str, value: str) -> None:
    *parents, last = path.split(".")
    for name in parents:
        if not isinstance(document.get(name), dict):
            document[name] = {}
        document = document[name]
    document[last] = value

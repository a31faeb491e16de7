"""The gateway with bearer tokens and decimal amounts, where only the key prevents a duplicate."""

from decimal import Decimal
from typing import ClassVar

from console.sandbox.bodies import Field, at_most, check, matches, nested, read_body
from console.sandbox.dialect import Credential, Dialect
from console.sandbox.messages import Json, Reply, Request, json_reply
from console.sandbox.payments import MAX_AMOUNT_MINOR, Order, Payment
from console.sandbox.refusals import KEY_CODES, STATUS_OF_CODE, Refusal

_PUBLISHED_CODES = {
    **dict.fromkeys(KEY_CODES, 400),
    "idempotency_key_reused": 422,
    "idempotency_in_progress": 409,
    "internal_error": 500,
}


def _reais(amount_minor: int) -> Decimal:
    return Decimal(amount_minor).scaleb(-2)


def _whole_centavos(amount: Decimal | int) -> str | None:
    if not 0 < amount <= _reais(MAX_AMOUNT_MINOR):
        return "range"
    return None if amount == round(amount, 2) else "format"


_CHARGE = {
    "external_id": Field(rule=matches(r"\S{1,255}")),
    "amount": Field((Decimal, int), _whole_centavos),
    "customer": nested(
        id=Field(rule=matches(".{1,255}")),
        name=Field(rule=at_most(255, "max_length"), required=False),
        email=Field(rule=matches(r"[^@\s]+@[^@\s]+"), required=False),
        document=Field(rule=at_most(18, "format")),
    ),
    "metadata": Field((dict,), required=False),
}
_SHAPES = {
    "deposit": _CHARGE,
    "withdrawal": _CHARGE | {"pix_key": Field(rule=matches(r"\S{1,77}"))},
}


class TokenGateway(Dialect):
    base_path = ""
    collections: ClassVar = {"/api/charges": "deposit", "/api/withdrawals": "withdrawal"}
    auth_path = "/api/auth"
    key_id_prefix = "client_test_"
    key_pattern = "[!-~]{1,255}"
    created_status = 200
    replay_headers: ClassVar = {}
    unique_external_id = False
    # Its page speaks of 429 but gives no figures.
    defaults: ClassVar[Json] = {
        "key_retention_s": 86_400,
        "deposits_per_hour": None,
        "withdrawals_per_hour": None,
    }

    def issue_token(self, request: Request) -> Reply:
        content = read_body(request.body)
        check(content, {"client_id": Field(), "client_secret": Field()})
        credential = self.credentials.get(content["client_id"])
        if not credential or credential.revoked or credential.secret != content["client_secret"]:
            raise Refusal("unknown_key")
        token, life_s = f"tok_{self.random.getrandbits(160):040x}", self.settings.token_life_s
        self.tokens[token] = (credential, self.timeline.now + life_s)
        self.timeline.after(life_s, lambda: self.tokens.pop(token, None))
        return self.answer(200, {"token": token, "expires_in": life_s})

    def authenticate(self, request: Request) -> Credential:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        credential, expires_at = self.tokens.get(token, (None, 0))
        is_live = scheme.lower() == "bearer" and self.timeline.now < expires_at
        if credential is None or credential.revoked or not is_live:
            raise Refusal("unknown_key")
        return credential

    def read_order(self, kind: str, content: Json) -> Order:
        check(content, _SHAPES[kind])
        return Order(
            kind=kind,
            external_id=content["external_id"],
            amount_minor=int(content["amount"] * 100),
            player=content["customer"]["id"],
            document=content["customer"]["document"],
            pix_key=content.get("pix_key"),
            body=content,
        )

    def sample_body(self, external_id: str, amount_minor: int, pix_key: str | None) -> Json:
        customer = {
            "id": f"u-{external_id[-24:]}",
            "name": "Cliente Exemplo",
            "document": "12345678909",
        }
        body = {"external_id": external_id, "amount": _reais(amount_minor), "customer": customer}
        return body | {"pix_key": pix_key} if pix_key else body

    def render(self, payment: Payment) -> Json:
        fields = payment.common_fields()
        fields |= {name: _reais(amount) for name, amount in payment.amounts.items()}
        if payment.pix_key:
            fields["pix_key"] = payment.pix_key
        return fields

    def answer(self, status: int, content: Json) -> Reply:
        return json_reply(status, content, {"X-Request-Id": self.new_trace_id()})

    def refuse(self, refusal: Refusal) -> Reply:
        content: Json = {"error": refusal.code.replace("_", " ").capitalize() + "."}
        status = STATUS_OF_CODE.get(refusal.code, 400)
        if refusal.errors:
            status = 422
            content["error"] = {
                field: [f"The {field} field is not valid: {reason}."]
                for field, reason in refusal.errors
            }
        elif refusal.code in _PUBLISHED_CODES or refusal.code not in STATUS_OF_CODE:
            status = _PUBLISHED_CODES.get(refusal.code, status)
            content["code"] = refusal.code
        elif status in (409, 412, 422):
            status = 400  # here a business rule is always a 400, and has no code
        if refusal.retryable is not None:
            content["retryable"] = refusal.retryable
        headers = {"X-Request-Id": self.new_trace_id()}
        if refusal.retry_after is not None:
            headers["Retry-After"] = refusal.retry_after
        return json_reply(refusal.status or status, content, headers)

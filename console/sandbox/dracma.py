"""The gateway that signs requests and answers with RFC 9457 problems."""

import hashlib
import hmac
import re
from datetime import UTC, datetime, timedelta
from random import Random
from typing import ClassVar

from console.sandbox.bodies import check
from console.sandbox.dialect import Credential, Dialect
from console.sandbox.dracma_shapes import SHAPES
from console.sandbox.messages import Json, Reply, Request, json_reply
from console.sandbox.payments import Order, Payment
from console.sandbox.refusals import KEY_CODES, RETRYABLE_CODES, STATUS_OF_CODE, Refusal, invalid
from console.sandbox.settings import Settings
from console.sandbox.timeline import RateLimit, Timeline

WINDOW_S = 300
_HEADERS = ("dracma-key-id", "dracma-timestamp", "dracma-nonce", "dracma-signature")


class Dracma(Dialect):
    base_path = "/v1"
    collections: ClassVar = {"/v1/deposits": "deposit", "/v1/withdrawals": "withdrawal"}
    auth_path = None
    key_id_prefix = "key_test_"
    key_pattern = r"[A-Za-z0-9_.:-]{16,128}"
    created_status = 201
    replay_headers: ClassVar = {"Idempotent-Replayed": "true"}
    unique_external_id = True
    defaults: ClassVar[Json] = {}

    def __init__(self, timeline: Timeline, random: Random, settings: Settings) -> None:
        super().__init__(timeline, random, settings)
        self._nonces: set[tuple[str, str]] = set()
        self._failures = RateLimit(timeline, 60)

    def authenticate(self, request: Request) -> Credential:
        # The limit is per address, and every caller of a sandbox is on loopback.
        self._failures.check("loopback", self.settings.signature_failures_per_minute)
        try:
            return self._verify(request)
        except Refusal as refusal:
            if refusal.code == "invalid_signature":
                self._failures.count("loopback")
            raise

    def _verify(self, request: Request) -> Credential:
        key_id, timestamp, nonce, signature = (request.headers.get(name, "") for name in _HEADERS)
        if not (key_id and timestamp and signature and re.fullmatch("[0-9a-fA-F]{32}", nonce)):
            raise Refusal("invalid_signature")
        credential = self.credentials.get(key_id)
        if credential is None and not re.fullmatch(r"key_test_\w+", key_id):
            raise Refusal("unknown_key")
        now = self.timeline.now + self.settings.clock_skew_s
        if not re.fullmatch("[0-9]{1,15}", timestamp) or abs(now - int(timestamp)) > WINDOW_S:
            raise Refusal("timestamp_out_of_window")
        if credential is None:
            raise Refusal("invalid_signature")
        digest = hashlib.sha256(request.body).hexdigest()
        signed = "\n".join((request.method, request.target, timestamp, nonce, digest))
        expected = hmac.new(credential.secret.encode(), signed.encode(), "sha256").hexdigest()
        if not hmac.compare_digest(expected.encode(), signature.encode()):
            raise Refusal("invalid_signature")
        if credential.revoked:
            raise Refusal("unknown_key")
        if (key_id, nonce) in self._nonces:
            raise Refusal("replayed_nonce")
        self._nonces.add((key_id, nonce))
        self.timeline.after(2 * WINDOW_S + 1, lambda: self._nonces.discard((key_id, nonce)))
        return credential

    def read_order(self, kind: str, content: Json) -> Order:
        check(content, SHAPES[kind])
        player, destination = content["player"], content.get("destination")
        if destination and not destination.get(content["method"]):
            raise invalid("destination", "method_mismatch")
        if self.settings.email_required and not player.get("email"):
            raise invalid("player.email", "required_by_operation")
        if content["amount"]["currency"] != "BRL":
            raise Refusal("currency_not_enabled")
        if content["method"] != "pix":
            raise Refusal("method_not_enabled")
        return Order(
            kind=kind,
            external_id=content["external_id"],
            amount_minor=content["amount"]["value"],
            player=player["external_ref"],
            document=player["document"]["number"],
            pix_key=destination["pix"]["key"] if destination else None,
            body=content,
        )

    def sample_body(self, external_id: str, amount_minor: int, pix_key: str | None) -> Json:
        body: Json = {
            "external_id": external_id,
            "method": "pix",
            "amount": {"value": amount_minor, "currency": "BRL"},
            "player": {
                "external_ref": f"u-{external_id[-24:]}",
                "name": "Cliente Exemplo",
                "email": "cliente@mail.example",
                "document": {"type": "cpf", "number": "12345678909"},
            },
        }
        if pix_key:
            body["destination"] = {"pix": {"key_type": "cpf", "key": pix_key}}
        return body

    def render(self, payment: Payment) -> Json:
        fields = payment.common_fields()
        for name, amount in payment.amounts.items():
            fields[name] = {"value": amount, "currency": "BRL"}
        if payment.order.pix_key:
            fields["destination"] = {"pix": fields["destination"]["pix"] | {"key": payment.pix_key}}
        return fields

    def answer(self, status: int, content: Json) -> Reply:
        return json_reply(status, content, {"Dracma-Trace-Id": self.new_trace_id()})

    def refuse(self, refusal: Refusal) -> Reply:
        if refusal.code in KEY_CODES:
            refusal = invalid("Idempotency-Key", "required")
        code, trace_id = refusal.code, self.new_trace_id()
        status = refusal.status or STATUS_OF_CODE.get(code, 400)
        problem: Json = {
            "type": f"https://docs.dracma.test/errors/{code}",
            "title": code,
            "status": status,
            "code": code,
            "detail": "",
            "trace_id": trace_id,
        }
        if refusal.retryable is not None:
            problem["retryable"] = refusal.retryable
        elif code in STATUS_OF_CODE:
            problem["retryable"] = code in RETRYABLE_CODES
        if refusal.errors:
            problem["errors"] = [
                {"field": field, "message": reason.replace("_", " "), "reason": reason}
                for field, reason in refusal.errors
            ]
        if refusal.existing:
            problem["existing"] = refusal.existing
        headers = {"Content-Type": "application/problem+json", "Dracma-Trace-Id": trace_id}
        if refusal.retry_after is not None:
            headers["Retry-After"] = refusal.retry_after
        elif code == "day_open":
            headers["Retry-After"] = str(self._seconds_until_day_closes())
        return json_reply(status, problem, headers)

    def _seconds_until_day_closes(self) -> int:
        now = datetime.fromtimestamp(self.timeline.now, UTC)
        closes = now.replace(hour=2, minute=0, second=0) + timedelta(days=1)
        return int((closes - now).total_seconds())

"""A caller with its own signer, written from the gateways' pages and not from our client."""

import hashlib
import hmac
import json
import secrets
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from random import Random

import httpx
import pytest

from console.sandbox import create_sandbox
from console.sandbox.server import SandboxServer

CPF = "12345678909"
TLS = ssl.create_default_context()  # slow to make, so made once


class Caller:
    def __init__(self, profile, stack, webhook_url=None, **settings):
        self.now = datetime(2026, 3, 2, 12, tzinfo=UTC)
        self.sandbox = create_sandbox(profile, clock=lambda: self.now, random=Random(1), **settings)
        self.server = stack.enter_context(SandboxServer(self.sandbox, webhook_url=webhook_url))
        self.http = stack.enter_context(
            httpx.Client(base_url=self.server.origin, trust_env=False, verify=TLS)
        )
        self.key_id, self.secret = self.sandbox.key_id, self.sandbox.secret
        self.signs = profile == "dracma"
        self.withdrawals = "/v1/withdrawals" if self.signs else "/api/withdrawals"
        self.deposits = "/v1/deposits" if self.signs else "/api/charges"

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def paid(self, external_id="w1"):
        return self.sandbox.ledger.payments(external_id)

    def log_in(self):
        return self.http.post(
            "/api/auth", json={"client_id": self.key_id, "client_secret": self.secret}
        )

    def credentials(self, method, target, body=b"", age_s=0):
        if not self.signs:
            return {"Authorization": f"Bearer {self.log_in().json().get('token')}"}
        stamp, nonce = str(int(self.now.timestamp()) - age_s), secrets.token_hex(16)
        text = f"{method}\n{target}\n{stamp}\n{nonce}\n{hashlib.sha256(body).hexdigest()}"
        return {
            "Dracma-Key-Id": self.key_id,
            "Dracma-Timestamp": stamp,
            "Dracma-Nonce": nonce,
            "Dracma-Signature": hmac.digest(self.secret.encode(), text.encode(), "sha256").hex(),
        }

    def get(self, target):
        return self.http.get(target, headers=self.credentials("GET", target))

    def post(self, target, body, key, **options):
        headers = self.credentials("POST", target, body) | ({"Idempotency-Key": key} if key else {})
        return self.http.post(target, content=body, headers=headers, **options)

    def body(self, external_id="w1", player=None, document=CPF, **changes):
        player = player or f"u-{external_id}"
        if self.signs:
            fields = {
                "method": "pix",
                "amount": {"value": 12550, "currency": "BRL"},
                "player": {"external_ref": player, "document": {"type": "cpf", "number": document}},
                "destination": {"pix": {"key_type": "cpf", "key": CPF}},
            }
        else:
            customer = {"id": player, "document": document}
            fields = {"amount": 125.5, "pix_key": CPF, "customer": customer}
        fields = {"external_id": external_id} | fields | changes
        return json.dumps({k: v for k, v in fields.items() if v is not None}).encode()

    def withdraw(self, external_id="w1", key=None, timeout=5, **changes):
        body, key = self.body(external_id, **changes), key or f"key-of-withdrawal-{external_id}"
        return self.post(self.withdrawals, body, key, timeout=timeout)

    def cancel(self, object_id):
        return self.post(f"{self.withdrawals}/{object_id}/cancel", b"{}", f"cnl_{object_id}")

    def look_up(self, external_id="w1"):
        return self.get(f"{self.withdrawals}?external_id={external_id}").json()["data"]


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda profile, **settings: Caller(profile, stack, **settings)


@pytest.fixture
def dracma(start):
    return start("dracma")


@pytest.fixture
def token(start):
    return start("token")


@pytest.fixture(params=["dracma", "token"])
def gateway(request, start):
    return start(request.param)

"""Gateways, bodies and stand-in transports for the client's tests."""

import asyncio
from datetime import UTC, datetime

import httpx

from console.domain.money import from_minor
from console.domain.states import Kind
from console.domain.strict_json import dumps
from console.gateway import Gateway, GatewayClient, GatewaySettings

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
SECRET = "sample/secret+0123456789"
TOKEN = "sample-token-0123456789"
ID = "wdr_sample_00000001"
CPF = "12345678909"
WITHDRAWAL = Kind.WITHDRAWAL


def gateway(profile="dracma", **settings):
    defaults = {"base_url": "http://127.0.0.1/v1", "key_id": "key_test_1", "secret": SECRET}
    return Gateway("main", GatewaySettings(profile=str(profile), **defaults | settings))


def order(profile="dracma", external_id=ID, amount_minor=820, kind=WITHDRAWAL):
    if profile == "token":
        customer = {"id": "u-1", "name": "Cliente Exemplo", "document": CPF}
        body = {"amount": from_minor(amount_minor, "BRL"), "customer": customer}
        destination = {"pix_key": CPF}
    else:
        player = {"external_ref": "u-1", "name": "Cliente Exemplo", "email": "c@mail.example"}
        body = {
            "method": "pix",
            "amount": {"value": amount_minor, "currency": "BRL"},
            "player": player | {"document": {"type": "cpf", "number": CPF}},
        }
        destination = {"destination": {"pix": {"key_type": "cpf", "key": CPF}}}
    return {"external_id": external_id} | body | (destination if kind == WITHDRAWAL else {})


def held(profile="dracma", **changes):
    return order(profile) | {"id": "gw_1", "status": "pending"} | changes


def create(gateway):
    return gateway.create(WITHDRAWAL, dumps(order(gateway.settings.profile)), ID)


def look_up(gateway):
    return gateway.look_up(WITHDRAWAL, ID)


def response(status, body=b"", headers=None):
    content = body if isinstance(body, bytes) else dumps(body)
    return httpx.Response(status, headers=headers, stream=httpx.ByteStream(content))


def call(gateway, handler, build=create, clock=lambda: NOW, **options):
    async def run():
        transport = httpx.MockTransport(handler)
        async with GatewayClient(gateway, clock=clock, transport=transport) as client:
            return await client.call(build(gateway), **options)

    return asyncio.run(run())


def answered(profile, status, body=b"", headers=None, build=create):
    """The Reply to one call that is answered so. A login, if there is one, succeeds."""

    def handler(request):
        if request.url.path.endswith("/api/auth"):
            return response(200, {"token": TOKEN, "expires_in": 3600})
        return response(status, body, headers)

    return call(gateway(profile), handler, build)

import asyncio
import gzip
import hashlib
import hmac
from datetime import timedelta

import httpx
import pytest

from console.domain.replies import Verdict
from console.domain.strict_json import dumps
from console.gateway import GatewayClient
from tests.gateway.samples import (
    ID,
    NOW,
    SECRET,
    TOKEN,
    WITHDRAWAL,
    answered,
    call,
    create,
    gateway,
    held,
    look_up,
    response,
)


class Recorder:
    def __init__(self):
        self.seen = []

    def __call__(self, request):
        self.seen.append(request)
        return response(201, held(), {"Set-Cookie": "session=1"})


def test_a_create_is_signed_at_the_time_given_with_a_fresh_nonce():
    server = Recorder()
    for _ in range(2):
        call(gateway(), server, signed_at=NOW - timedelta(seconds=3))
    first, second = server.seen
    nonce, timestamp = first.headers["Dracma-Nonce"], str(int(NOW.timestamp()) - 3)
    digest = hashlib.sha256(first.content).hexdigest()
    text = "\n".join(["POST", "/v1/withdrawals", timestamp, nonce, digest])
    expected = hmac.new(SECRET.encode(), text.encode(), "sha256").hexdigest()
    assert first.headers["Dracma-Signature"] == expected
    assert (first.headers["Dracma-Timestamp"], first.headers["Idempotency-Key"]) == (timestamp, ID)
    assert second.headers["Dracma-Nonce"] != nonce


@pytest.mark.parametrize(("id", "segment"), [("a/b?c#d", b"a%2Fb%3Fc%23d"), ("..", b"%2E%2E")])
def test_an_id_stays_inside_its_path_segment(id, segment):
    server = Recorder()
    call(gateway(), server, lambda gateway: gateway.cancel(WITHDRAWAL, id, "cnl_" + ID))
    assert server.seen[0].url.raw_path == b"/v1/withdrawals/" + segment + b"/cancel"


@pytest.mark.parametrize(
    ("error", "verdict", "cause"),
    [
        (httpx.ConnectError(""), Verdict.NOT_SENT, "never_connected"),
        (httpx.ConnectTimeout(""), Verdict.NOT_SENT, "never_connected"),
        (httpx.ReadTimeout(""), Verdict.INCONCLUSIVE, "timeout"),
        (httpx.WriteError(""), Verdict.INCONCLUSIVE, "connection_lost"),
        (OSError("TLS went wrong"), Verdict.INCONCLUSIVE, "connection_lost"),
    ],
)
def test_a_network_error_is_doubt_unless_nothing_left(error, verdict, cause):
    def fail(request):
        raise error

    reply = call(gateway(), fail)
    assert (reply.verdict, reply.cause) == (verdict, cause)
    assert reply.doubtful == (verdict == Verdict.INCONCLUSIVE)
    assert not call(gateway(), fail, look_up).doubtful


def test_the_end_of_the_lease_bounds_the_call():
    async def hang(request):
        await asyncio.Event().wait()

    reply = call(gateway(timeout_s=600), hang, not_after=NOW + timedelta(milliseconds=20))
    assert (reply.cause, reply.doubtful) == ("timeout", True)


def test_running_out_of_time_while_connecting_leaves_no_doubt():
    async def connect_for_ever(request):
        await request.extensions["trace"]("connection.connect_tcp.started", {})
        await asyncio.Event().wait()

    reply = call(gateway(timeout_s=0.02), connect_for_ever)
    assert (reply.verdict, reply.doubtful) == (Verdict.NOT_SENT, False)


def test_nothing_is_sent_past_the_lease():
    server = Recorder()
    reply = call(gateway(), server, not_after=NOW)
    assert (reply.verdict, reply.cause, server.seen) == (Verdict.NOT_SENT, "lease_passed", [])


def test_observe_mode_only_reads():
    server, observing = Recorder(), gateway(mode="observe")
    for build in (create, lambda gateway: gateway.cancel(WITHDRAWAL, "gw_1", "cnl_" + ID)):
        assert call(observing, server, build).verdict == Verdict.NOT_SENT
    call(observing, server, look_up)
    assert [request.method for request in server.seen] == ["GET"]


def test_a_compressed_reply_is_read_only_if_whole():
    packed, header = gzip.compress(dumps(held())), {"Content-Encoding": "gzip"}
    assert answered("dracma", 201, packed, header).verdict == Verdict.ACKNOWLEDGED
    for broken in (packed[:-4], b"not gzip"):
        assert answered("dracma", 201, broken, header).doubtful


def test_no_cookie_comes_back():
    server, main = Recorder(), gateway()

    async def twice():
        async with GatewayClient(main, transport=httpx.MockTransport(server)) as client:
            return [await client.call(create(main)) for _ in range(2)]

    assert "set-cookie" not in asyncio.run(twice())[0].headers
    assert "cookie" not in server.seen[1].headers


@pytest.mark.parametrize("profile", ["dracma", "token"])
@pytest.mark.parametrize("where", ["problem", "object", "exception"])
def test_echoed_credentials_never_reach_a_reply(profile, where):
    proofs = []

    def echo(request):
        if request.url.path.endswith("/api/auth"):
            return response(200, {"token": TOKEN})
        proofs.append(request.headers.get("Dracma-Signature", TOKEN))
        text = f"{proofs[0]} {SECRET}"
        if where == "exception":
            raise httpx.RemoteProtocolError(text)
        problem = {"code": proofs[0], "error": text, "trace_id": proofs[0]}
        body = dumps(problem if where == "problem" else held(profile, note=text))
        status = 400 if where == "problem" else 201
        return response(status, body.replace(b"/", b"\\/"), {"X-Echo": text})

    shown = repr(call(gateway(profile), echo))
    assert "[redacted]" in shown
    assert proofs[0] not in shown
    assert "secret+0123456789" not in shown

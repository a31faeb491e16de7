import asyncio
from datetime import timedelta

import httpx
import pytest

from console.domain.replies import Verdict
from console.gateway import GatewayClient
from tests.gateway.samples import NOW, SECRET, call, create, gateway, held, look_up, response

MAIN = gateway("token")


class Server:
    def __init__(self):
        self.now = NOW
        self.logins = self.sends = 0
        self.login_takes_s = 0
        self.login_reply = None
        self.rejects_up_to = 0
        self.rejection = {"error": "Token expirado."}

    async def __call__(self, request):
        await asyncio.sleep(0)
        if request.url.path.endswith("/api/auth"):
            self.logins += 1
            self.now += timedelta(seconds=self.login_takes_s)
            granted = {"token": f"sample-token-{self.logins}", "expires_in": 1000 // self.logins}
            return response(*self.login_reply or (200, granted))
        self.sends += 1
        if int(request.headers["Authorization"].rpartition("-")[2]) <= self.rejects_up_to:
            return response(401, self.rejection)
        return response(201, held("token"))

    def client(self):
        return GatewayClient(MAIN, clock=lambda: self.now, transport=httpx.MockTransport(self))


async def many(client):
    replies = await asyncio.gather(*[client.call(create(MAIN)) for _ in range(20)])
    return {reply.verdict for reply in replies}


def test_all_calls_share_one_token_and_one_renewal():
    server = Server()

    async def run():
        async with server.client() as client:
            assert client.token_life_s == 0
            assert (await many(client), server.logins) == ({Verdict.ACKNOWLEDGED}, 1)
            server.rejects_up_to = 1
            assert (await many(client), server.logins) == ({Verdict.ACKNOWLEDGED}, 2)
            server.now += timedelta(seconds=499)
            assert (await many(client), server.logins) == ({Verdict.ACKNOWLEDGED}, 3)
            assert (client.token_life_s, client.token_granted_at) == (333, server.now)

    asyncio.run(run())


def test_all_calls_share_one_failed_login():
    server = Server()
    server.login_reply = 401, {"error": "No."}
    assert (asyncio.run(many(server.client())), server.logins) == ({Verdict.UNAUTHORIZED}, 1)


def test_a_401_is_repeated_once():
    server = Server()
    server.rejects_up_to = 99
    assert (call(MAIN, server).verdict, server.sends) == (Verdict.UNAUTHORIZED, 2)


def test_a_proxys_401_is_not_repeated_so_its_doubt_is_kept():
    server = Server()
    server.rejects_up_to, server.rejection = 1, b"<html>401</html>"
    assert (call(MAIN, server).doubtful, server.sends) == (True, 1)


@pytest.mark.parametrize(("login_takes_s", "sends"), [(30, 0), (15, 1)])
def test_the_lease_is_checked_again_after_each_wait_for_a_token(login_takes_s, sends):
    server = Server()
    server.rejects_up_to, server.login_takes_s = 1, login_takes_s
    reply = call(MAIN, server, clock=lambda: server.now, not_after=NOW + timedelta(seconds=30))
    assert (reply.verdict, reply.cause, server.sends) == (Verdict.NOT_SENT, "lease_passed", sends)


@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (401, {"error": f"{SECRET} is wrong."}, Verdict.UNAUTHORIZED),
        (422, {"error": {"client_id": ["Required."]}}, Verdict.UNAUTHORIZED),
        (429, {"error": "Slow down."}, Verdict.RATE_LIMITED),
        (500, {"error": "Down."}, Verdict.NOT_SENT),
        (502, b"<html>", Verdict.NOT_SENT),
        (200, {"access_token": "a-live-token"}, Verdict.NOT_SENT),
        (200, {"token": "a-live-token\r\nX: y"}, Verdict.NOT_SENT),
        (200, held("token"), Verdict.NOT_SENT),
    ],
)
def test_a_failed_login_is_neither_doubt_nor_a_refusal(status, body, verdict):
    server = Server()
    server.login_reply = status, body
    reply = call(MAIN, server)
    assert (reply.verdict, reply.doubtful, reply.objects, server.sends) == (verdict, False, (), 0)
    assert SECRET not in repr(reply)
    assert "a-live-token" not in repr(reply)


def test_a_token_quoted_by_a_parsers_error_is_not_kept():
    async def broken():
        yield b""
        raise httpx.RemoteProtocolError('illegal chunk header: {"token": "a-live-token"}')

    reply = call(MAIN, lambda request: httpx.Response(200, content=broken()))
    assert (reply.verdict, reply.cause) == (Verdict.NOT_SENT, "connection_lost")
    assert "a-live-token" not in repr(reply)


def test_running_out_of_time_while_logging_in_leaves_no_doubt():
    async def hang(request):
        await asyncio.Event().wait()

    reply = call(MAIN, hang, not_after=NOW + timedelta(milliseconds=20))
    assert (reply.verdict, reply.doubtful) == (Verdict.NOT_SENT, False)


def test_observe_mode_still_logs_in():
    server = Server()
    call(gateway("token", mode="observe"), server, look_up)
    assert (server.logins, server.sends) == (1, 1)

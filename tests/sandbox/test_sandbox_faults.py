import asyncio

import httpx
import pytest

from console.sandbox import faults
from console.sandbox.transport import SandboxTransport

BROKEN = httpx.RemoteProtocolError
# The fault, what the caller sees, and whether it was paid.
CASES = {
    "lost request": (faults.lost_request(), BROKEN, 0),
    "lost reply": (faults.lost_reply(), BROKEN, 1),
    "hung reply": (faults.lost_reply(hang=True), httpx.ReadTimeout, 1),
    "slow reply": (faults.slow_reply(60), httpx.ReadTimeout, 1),
    "truncated": (faults.truncated(), BROKEN, 1),
    "500": (faults.server_error(), 500, 0),
    "500 after commit": (faults.server_error(committed=True), 500, 1),
    "429": (faults.rate_limited("NaN"), 429, 0),
    "401": (faults.unauthorized(), 401, 0),
    "in progress": (faults.in_progress(), 409, 0),
    "html": (faults.proxy_html(403), 403, 0),
    "html after commit": (faults.proxy_html(200, committed=True), 200, 1),
    "empty": (faults.empty(), 200, 1),
    "redirect": (faults.redirect(), 307, 0),
}


def over_http(gateway, timeout):
    return gateway.withdraw(timeout=timeout)


def over_transport(gateway, timeout):
    async def send():
        body = gateway.body()
        headers = gateway.credentials("POST", gateway.withdrawals, body)
        headers["Idempotency-Key"] = "key-of-withdrawal-w1"
        async with httpx.AsyncClient(transport=SandboxTransport(gateway.sandbox)) as client:
            url = gateway.server.origin + gateway.withdrawals
            return await client.post(url, content=body, headers=headers, timeout=timeout)

    return asyncio.run(send())


@pytest.mark.parametrize("send", [over_http, over_transport])
@pytest.mark.parametrize("case", CASES)
def test_after_any_fault_the_same_key_pays_once(gateway, send, case):
    gateway.sandbox.settings.error_frees_key = False
    fault, seen, paid = CASES[case]
    gateway.sandbox.fail(fault)
    if isinstance(seen, int):
        assert send(gateway, 5).status_code == seen
    else:
        with pytest.raises(seen):
            send(gateway, 0.2 if seen is httpx.ReadTimeout else 5)
    assert len(gateway.look_up()) == gateway.paid() == paid
    assert send(gateway, 5).json()["status"] == "completed"
    assert gateway.paid() == 1
    first, second = gateway.sandbox.requests("create", "w1")
    assert (first.key, first.body) == (second.key, second.body)


def lose(gateway, fault):
    gateway.sandbox.fail(fault)
    with pytest.raises(BROKEN):
        gateway.withdraw()


def test_a_dead_run_holds_its_key_for_30_seconds(gateway):
    lose(gateway, faults.dead_run())
    gateway.wait(29)
    assert gateway.withdraw().json()["code"] == "idempotency_in_progress"
    gateway.wait(1)
    assert (gateway.paid(), gateway.withdraw().is_success, gateway.paid()) == (0, True, 1)


@pytest.mark.parametrize("fault", [faults.slow_run(45), faults.dead_run(committed=True)])
def test_a_run_that_commits_unseen_is_not_paid_again(gateway, fault):
    lose(gateway, fault)
    gateway.wait(45)
    assert (gateway.paid(), gateway.withdraw().is_success, gateway.paid()) == (1, True, 1)


@pytest.mark.parametrize(("after_s", "paid"), [(300, 1), (301, 0)])
def test_a_late_request_is_judged_when_it_arrives(dracma, after_s, paid):
    lose(dracma, faults.late_delivery(after_s))
    assert dracma.paid() == 0
    dracma.wait(10_000)
    assert dracma.paid() == paid


def test_a_fault_strikes_only_its_target_until_healed(gateway):
    gateway.sandbox.fail(faults.unavailable("-5"), on="lookup", external_id="w1", times=None)
    target = f"{gateway.withdrawals}/{gateway.withdraw().json()['id']}"
    assert [gateway.get(target).headers["Retry-After"] for _ in range(3)] == ["-5"] * 3
    assert gateway.look_up("w2") == []
    gateway.sandbox.heal()
    assert gateway.get(target).status_code == 200


def test_a_hook_picks_a_fault_for_each_call(gateway):
    gateway.sandbox.pick_faults(lambda call: faults.empty() if call.external_id == "w2" else None)
    assert [bool(gateway.withdraw(name).content) for name in ("w1", "w2")] == [True, False]


def test_a_drip_keeps_bytes_coming(dracma):
    dracma.sandbox.fail("drip", on="list")
    with dracma.http.stream("GET", dracma.withdrawals) as reply:
        chunks = reply.iter_raw()
        assert [next(chunks) for _ in range(3)][-1].isspace()


def test_huge_replies_are_huge(dracma):
    dracma.sandbox.fail("oversized")
    dracma.sandbox.fail("gzip_bomb")
    assert dracma.withdraw().num_bytes_downloaded > 16 << 20
    bomb = dracma.withdraw()
    assert len(bomb.content) > 500 * bomb.num_bytes_downloaded

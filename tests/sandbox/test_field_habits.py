"""What real gateways do beyond their pages. Each is driven through the control API."""

import pytest

from console.sandbox import faults

CPF_WITH_A_ZERO = "01234567890"


def control(gateway, name, **arguments):
    return gateway.http.post(f"/_sandbox/{name}", json=arguments).raise_for_status().json()


def shaped(gateway, minor):
    return {"value": minor, "currency": "BRL"} if gateway.signs else minor / 100


def test_parts_come_back_and_then_the_rest(gateway):
    ledger, created = gateway.sandbox.ledger, gateway.withdraw().json()
    gateway.wait(1)
    first = control(gateway, "return", external_id="w1", amount_minor=3000)
    assert (first["status"], first["refunded_amount"]) == ("completed", shaped(gateway, 3000))
    assert (first["version"], first["updated_at"] > created["updated_at"]) == (2, True)
    second = control(gateway, "return", external_id="w1", amount_minor=500, status="refunded")
    assert (second["status"], second["refunded_amount"]) == ("refunded", shaped(gateway, 3500))
    assert ledger.net("w1") == gateway.http.get("/_sandbox/ledger").json()["net"] == 9050
    gateway.sandbox.set_status("withdrawal", "w1", "returned")
    assert gateway.look_up()[0]["refunded_amount"] == shaped(gateway, 12550)
    assert [entry.amount_minor for entry in ledger.entries] == [12550, 3000, 500, 9050]
    assert ledger.net("w1") == 0


@pytest.mark.parametrize(("status", "part"), [("pending", 1), ("paid", 12551), ("paid", 0)])
def test_only_what_was_paid_can_come_back(dracma, status, part):
    dracma.sandbox.plant("deposit", "d1", status)
    with pytest.raises(ValueError, match="cannot come back"):
        dracma.sandbox.return_part("deposit", "d1", part)


def test_a_stalled_index_finds_only_older_objects(gateway):
    gateway.withdraw("old")
    control(gateway, "stall-index")
    new = gateway.withdraw("new").json()
    assert (len(gateway.look_up("old")), gateway.look_up("new")) == (1, [])
    assert len(gateway.get(gateway.withdrawals).json()["data"]) == 1
    assert gateway.get(f"{gateway.withdrawals}/{new['id']}").json() == new
    control(gateway, "resume-index")
    assert gateway.look_up("new") == [new]


def test_all_calls_of_an_account_share_one_limit(gateway):
    control(gateway, "settings", calls_per_s=2)
    gateway.look_up()
    gateway.wait(0.5)
    gateway.get(gateway.deposits)
    limited = gateway.withdraw()
    assert (limited.status_code, limited.headers["Retry-After"], gateway.paid()) == (429, "1", 0)
    gateway.wait(0.5)
    assert (gateway.withdraw().is_success, gateway.withdraw().status_code) == (True, 429)


@pytest.mark.parametrize(("settings", "payments"), [({}, 2), ({"error_frees_key": False}, 1)])
def test_on_token_an_error_frees_a_committed_key(token, settings, payments):
    control(token, "settings", **settings)
    token.sandbox.fail(faults.server_error(committed=True))
    assert [token.withdraw().status_code for _ in range(3)] == [500, 200, 200]
    assert token.paid() == payments


def test_a_key_reaches_only_the_kinds_in_its_scope(gateway):
    gateway.key_id, gateway.secret = control(gateway, "keys", kinds=["deposit"]).values()
    assert gateway.get(gateway.deposits).status_code == 200
    refused = [gateway.withdraw(), gateway.get(gateway.withdrawals), gateway.cancel("w_1")]
    assert ({reply.status_code for reply in refused}, gateway.paid()) == ({403}, 0)
    assert not gateway.signs or refused[0].json()["code"] == "insufficient_scope"


@pytest.mark.parametrize(
    ("habit", "on_dracma", "on_token"),
    [
        ("bom", b"\xef\xbb\xbf{", b"\xef\xbb\xbf{"),
        ("latin1", b"Ol\xe1!\\n", b"Ol\xe1!\\n"),
        ("raw_newlines", b"!\nSegue", b"!\nSegue"),
        ("amounts_as_text", b'"value": "12550"', b'"amount": "125.50"'),
        ("documents_as_numbers", b'"number": 1234567890}', b'"document": 1234567890}'),
        ("documents_as_numbers", b'"key": 12345678909', b'"pix_key": 12345678909'),
        ("upper_case_statuses", b'"COMPLETED"', b'"COMPLETED"'),
    ],
)
def test_replies_are_written_in_the_chosen_style(gateway, habit, on_dracma, on_token):
    control(gateway, "settings", reply_style=[habit])
    for reply in (gateway.withdraw(document=CPF_WITH_A_ZERO), gateway.get(gateway.withdrawals)):
        assert (on_dracma if gateway.signs else on_token) in reply.content
        assert ("ISO-8859-1" in reply.headers["Content-Type"]) == (habit == "latin1")


def test_a_202_may_carry_a_partial_object(token):
    control(token, "settings", bare_202="partial")
    reply = token.withdraw()
    assert (reply.status_code, set(reply.json())) == (202, {"id", "external_id", "status"})
    assert token.paid() == 1

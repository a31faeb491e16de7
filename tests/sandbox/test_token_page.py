import json
from decimal import Decimal

import pytest


def test_a_token_ends_with_its_life_or_on_demand(token):
    def status(headers):
        return token.http.get(token.withdrawals, headers=headers).status_code

    old = token.credentials("GET", "")
    token.wait(3599)
    new = token.credentials("GET", "")
    assert status(old) == 200
    token.wait(1)
    assert (status(old), status(new), status({})) == (401, 200, 401)
    token.sandbox.expire_tokens()
    assert status(new) == 401


def test_a_rotated_secret_gets_no_token(token):
    token.sandbox.rotate_secret()
    assert token.log_in().status_code == 401


def test_only_the_key_prevents_a_duplicate(token):
    assert token.withdraw().content == token.withdraw().content
    assert token.paid() == 1
    token.withdraw(key="another")
    assert token.paid() == 2
    token.wait(86_400)
    token.withdraw()
    assert (token.paid(), len(token.look_up())) == (3, 3)


def test_key_errors_have_their_own_statuses(token):
    token.withdraw(key="k")
    replies = [token.post(token.withdrawals, token.body("w2"), key) for key in (None, "a b", "k")]
    assert [(reply.status_code, reply.json()["code"]) for reply in replies] == [
        (400, "idempotency_key_required"),
        (400, "idempotency_key_invalid"),
        (422, "idempotency_key_reused"),
    ]


@pytest.mark.parametrize(("amount", "minor"), [("19.99", 1999), ("8.20", 820), ("7", 700)])
def test_amounts_are_exact(token, amount, minor):
    reply = token.post(token.withdrawals, token.body().replace(b"125.5", amount.encode()), "k")
    assert json.loads(reply.content, parse_float=Decimal)["amount"] == Decimal(amount)
    assert token.sandbox.ledger.entries[0].amount_minor == minor


@pytest.mark.parametrize("amount", [0, -1, 19.999, "19.99", 1e30, 1e-300])
def test_a_bad_field_is_a_map_of_messages(token, amount):
    reply = token.withdraw(amount=amount)
    assert (reply.status_code, list(reply.json()["error"])) == (422, ["amount"])


def test_a_business_refusal_is_a_sentence_without_a_code(token):
    token.sandbox.set_balance(0)
    reply = token.withdraw()
    assert (reply.status_code, reply.json()) == (400, {"error": "Insufficient operation balance."})
    assert reply.headers["X-Request-Id"]


def test_a_bare_202_still_pays(token):
    token.sandbox.settings.bare_202 = True
    reply = token.withdraw()
    assert (reply.status_code, reply.content, token.paid()) == (202, b"", 1)

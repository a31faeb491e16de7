from concurrent.futures import ThreadPoolExecutor

import pytest

from console.sandbox import Outcome, Request


@pytest.mark.parametrize(
    ("status", "after"),
    [("pending", "cancelled"), ("under_review", "cancelled"), ("processing", "completed")],
)
def test_a_cancel_works_until_processing(gateway, status, after):
    gateway.sandbox.set_outcome(status, settle_after_s=10)
    reply = gateway.cancel(gateway.withdraw().json()["id"])
    gateway.wait(10)
    assert reply.is_success == (after == "cancelled")
    assert gateway.look_up()[0]["status"] == after
    assert gateway.paid() == (after == "completed")


def test_an_open_withdrawal_holds_its_amount_until_it_fails(gateway):
    gateway.sandbox.set_balance(20_000)
    gateway.sandbox.set_outcome("pending", external_id="w1")
    assert gateway.withdraw("w1").is_success
    assert gateway.withdraw("w2").is_client_error
    gateway.sandbox.set_status("withdrawal", "w1", "failed")
    assert gateway.withdraw("w3").is_success
    assert gateway.sandbox.ledger.balance == 7450


def test_money_comes_back_once(gateway):
    gateway.sandbox.set_balance(20_000)
    gateway.withdraw()
    for status in ("returned", "returned"):
        gateway.sandbox.set_status("withdrawal", "w1", status)
    ledger = gateway.sandbox.ledger
    assert (ledger.payments("w1"), ledger.returns("w1"), ledger.balance) == (1, 1, 20_000)
    assert gateway.look_up()[0]["version"] == 3


def test_a_deposit_credits_what_was_really_paid(gateway):
    gateway.sandbox.set_balance(0)
    body = gateway.body("d1", destination=None, pix_key=None)
    created = gateway.post(gateway.deposits, body, "key-of-the-deposit").json()
    assert (created["status"], gateway.sandbox.ledger.balance) == ("pending", 0)
    gateway.sandbox.set_status("deposit", "d1", "paid", paid_amount=3000)
    paid = gateway.get(f"{gateway.deposits}/{created['id']}").json()["paid_amount"]
    assert paid == ({"value": 3000, "currency": "BRL"} if gateway.signs else 30)
    assert gateway.sandbox.ledger.balance == 3000


def test_a_rule_chooses_the_outcome(gateway):
    review = Outcome("under_review", reasons=("first_withdrawal",))
    gateway.sandbox.settings.outcome_rule = lambda order: review if order.player == "new" else None
    assert gateway.withdraw(player="new").json()["decision"] == {"reasons": ["first_withdrawal"]}
    assert gateway.withdraw("w2").json()["status"] == "completed"


def test_a_planted_twin_is_listed_with_its_own_amount(gateway):
    gateway.withdraw()
    gateway.sandbox.plant("withdrawal", "w1", amount_minor=1)
    first, twin = gateway.look_up()
    assert first["amount"] != twin["amount"]
    assert gateway.paid() == 2


def test_another_account_sees_nothing_and_pays_again(gateway):
    created = gateway.withdraw().json()
    gateway.key_id, gateway.secret = gateway.sandbox.add_key()
    assert gateway.withdraw().json() == created
    gateway.key_id, gateway.secret = gateway.sandbox.add_key(account="other")
    assert gateway.look_up() == []
    assert gateway.get(f"{gateway.withdrawals}/{created['id']}").status_code == 404
    gateway.withdraw()
    assert gateway.paid() == 2


def test_look_ups_can_lag_and_mislead(gateway):
    gateway.sandbox.settings.lookup_lag_s = 5
    gateway.withdraw()
    assert gateway.look_up() == []
    gateway.wait(5)
    assert (len(gateway.look_up()), gateway.look_up("w2")) == (1, [])
    gateway.sandbox.settings.lookup_filter = "ignored"
    assert gateway.look_up("w2")[0]["external_id"] == "w1"
    gateway.sandbox.settings.lookup_filter = "empty"
    assert gateway.look_up() == []


def test_lists_filter_and_page_in_order_of_change(gateway):
    def listed(query):
        page = gateway.get(f"{gateway.withdrawals}?{query}").json()
        return "".join(found["external_id"] for found in page["data"]), page["next_cursor"]

    for external_id in "abcd":
        gateway.sandbox.plant("withdrawal", external_id, "pending")
        gateway.wait(1)
    gateway.sandbox.set_status("withdrawal", "a", "failed")
    first, cursor = listed("limit=2")
    assert (first, listed(f"limit=2&cursor={cursor}")) == ("bc", ("da", None))
    assert listed("status=pending") == ("bcd", None)
    assert listed("updated_since=2026-03-02T12:00:02Z") == ("cda", None)


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=201", "cursor=x", "status=x", "updated_since=x"]
)
def test_a_bad_filter_is_named(gateway, query):
    reply = gateway.get(f"{gateway.withdrawals}?{query}")
    assert reply.is_client_error
    assert query.partition("=")[0] in reply.text


def test_threads_that_share_a_key_pay_once(token):
    bearer = token.credentials("POST", "")["Authorization"]
    requests = [
        Request(
            "POST",
            token.withdrawals,
            {"authorization": bearer, "idempotency-key": f"k{n // 8}"},
            token.body(f"w{n // 8}"),
        )
        for n in range(800)
    ]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(token.sandbox.handle, requests))
    assert [token.paid(f"w{n}") for n in range(100)] == [1] * 100


@pytest.mark.parametrize("profile", ["dracma", "token"])
def test_one_seed_gives_the_same_replies(start, profile):
    first, second = start(profile).withdraw(), start(profile).withdraw()
    assert (first.content, first.headers) == (second.content, second.headers)

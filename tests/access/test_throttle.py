from concurrent.futures import ThreadPoolExecutor

import pytest

from console.access import credentials, people, sign_in
from console.domain.refusals import Refused
from tests.support.access import OPERATOR, audited, log_in, with_password
from tests.support.web import PASSWORD

HERE, THERE = "192.0.2.1", "192.0.2.2"


@pytest.fixture
def email(world):
    return with_password(world, "support").name


def attempt(world, email, password=PASSWORD, address=HERE):
    try:
        sign_in.with_password(world.runtime, email, password, address)
    except Refused as refused:
        return refused.refusal.code
    return "in"


def guess(world, email, times, address=HERE):
    return [attempt(world, email, "wrong", address) for _ in range(times)]


@pytest.mark.usefixtures("both_engines")
def test_ten_failures_pause_that_account_at_that_address_in_every_process(world, email):
    assert guess(world, email, 10) == ["wrong_password"] * 10
    world.restart()
    world.clock.advance(59)
    assert log_in(world, email, address=HERE)[1].status_code == 429
    assert attempt(world, email, address=THERE) == "in"
    assert attempt(world, with_password(world, "viewer").name) == "in"
    world.clock.advance(1)
    assert attempt(world, email) == "in"
    assert guess(world, email, 2) == ["wrong_password"] * 2


def test_each_further_failure_doubles_the_pause(world, email):
    guess(world, email, 10)
    world.clock.advance(60)
    guess(world, email, 1)
    world.clock.advance(119)
    assert attempt(world, email) == "throttled"
    world.clock.advance(1)
    assert attempt(world, email) == "in"


def test_an_unknown_account_gets_the_same_answers_for_the_same_work(world, email, monkeypatch):
    checks, verify = [], type(credentials._hasher).verify
    monkeypatch.setattr(
        type(credentials._hasher), "verify", lambda *call: checks.append(1) or verify(*call)
    )
    assert guess(world, "nobody@payops.example", 12) == guess(world, email, 12)
    assert len(checks) == 20


def test_many_addresses_cannot_share_the_guessing(world, email):
    for host in range(40):
        guess(world, email, 1, f"198.51.100.{host}")
    assert attempt(world, email) == "throttled"
    people.set_password(world.runtime, OPERATOR, email, PASSWORD)
    assert attempt(world, email) == "in"


def test_one_address_cannot_lock_a_person_out(world, email):
    for _ in range(120):
        guess(world, email, 2)
        world.clock.advance(30)
    assert attempt(world, email, address=THERE) == "in"


def test_one_address_cannot_try_many_accounts(world, email):
    for number in range(100):
        guess(world, f"person{number}@payops.example", 1)
    assert attempt(world, email) == "throttled"
    assert attempt(world, email, address=THERE) == "in"


def test_an_ipv6_network_is_one_address(world, email):
    for host in range(10):
        guess(world, email, 1, f"2001:db8::{host}")
    assert attempt(world, email, address="2001:db8::ffff") == "throttled"
    assert attempt(world, email, address="2001:db8:0:1::1") == "in"


def test_guesses_made_at_once_gain_nothing(world, email):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: attempt(world, email, "wrong"), range(24)))
    assert answers.count("wrong_password") == 10


def test_a_pause_is_audited_once(world, email):
    guess(world, email, 15)
    assert audited(world, "sign_in") == [(email, "wrong_password")] * 10 + [(email, "throttled")]

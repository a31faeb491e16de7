import pytest
from sqlalchemy import select

from console.access.tokens import add_token, revoke_token
from console.delivery.describe import describe
from console.delivery.feed import read_feed
from console.delivery.lag import lags
from console.domain import strict_json
from console.domain.actors import SYSTEM
from console.sandbox import faults
from console.store.tables.access import ApiToken
from tests.support.steps import refusal_of


def read(world, after=None, limit=100, name="platform"):
    return read_feed(world.runtime, name, after and after["id"], limit)


def behind(world):
    with world.store.read() as reading:
        return {lag.name: lag.behind_s for lag in lags(reading, world.runtime.settings)}


def follow(world):
    """A platform that is up to date. Gives its last event."""
    add_token(world.runtime, SYSTEM, "platform", ["read"])
    world.paid()
    last = read(world)[-1]
    assert read(world, last) == []
    return last


def test_an_event_shows_its_operation_as_it_was_with_numbers_intact(make_world):
    world = make_world("token")
    paid = world.submit(820)
    made = f'{{"id":"w1","external_id":"{paid.external_id}","status":"completed","amount":8.20}}'
    world.sandbox.fail(faults.raw(201, made))
    world.work()
    first, *_, last = read(world)

    assert [first["operation"][key] for key in ("state", "reserve", "object")] == [
        "sending",
        "held",
        None,
    ]
    assert last["operation"] == describe(world.runtime.settings, world.get(paid))
    assert b'"amount":8.20' in strict_json.dumps(last)


@pytest.mark.usefixtures("both_engines")
def test_paging_skips_nothing_and_an_unknown_place_is_refused(world):
    world.paid()
    first = read(world, limit=2)
    assert first + read(world, first[-1]) == read(world)
    for odd in ("evt_none", "", "\0", "\ud800"):
        assert refusal_of(read_feed, world.runtime, "platform", odd, 1).code == "unknown_event"


def test_a_poll_that_brings_nothing_new_writes_nothing(world, monkeypatch):
    last = follow(world)
    monkeypatch.setattr(world.store, "write", None)
    assert (read(world, last), len(read(world))) == ([], 3)


@pytest.mark.usefixtures("both_engines")
def test_lag_is_the_age_of_the_oldest_event_that_waits(world):
    last = follow(world)
    world.clock.advance(30 * 86_400)
    assert behind(world) == {"platform": 0}
    world.submit()
    world.clock.advance(400)
    assert behind(world) == {"platform": 400}
    read(world, last)
    assert behind(world) == {"platform": 0}


def test_a_consumer_that_keeps_asking_for_the_same_page_lags(world):
    last = follow(world)
    for _ in range(2):
        world.submit()
        read(world, last)
        world.clock.advance(200)
    assert behind(world) == {"platform": 400}


def test_a_peek_does_not_nag(world):
    add_token(world.runtime, SYSTEM, "curious", ["read"])
    world.paid()
    read(world, limit=1, name="curious")
    assert behind(world) == {}


def test_a_revoked_token_does_not_nag(world):
    follow(world)
    revoke_token(world.runtime, world.person("admin"), *world.rows(select(ApiToken.id)))
    assert behind(world) == {}


@pytest.mark.usefixtures("both_engines")
def test_a_token_out_of_use_nags_for_a_week(world):
    follow(world)
    world.submit()
    world.clock.advance(6 * 86_400)
    assert behind(world) == {"platform": 6 * 86_400}
    world.clock.advance(2 * 86_400)
    assert behind(world) == {}


@pytest.mark.usefixtures("both_engines")
def test_an_endpoint_lags_until_it_accepts_or_is_removed(make_world, endpoint, receiver):
    world = make_world(webhooks={"wallet": endpoint})
    world.chore("webhook wallet")
    world.submit()
    world.clock.advance(400)
    assert behind(world) == {"wallet": 400}
    receiver.answer = lambda _received: 500
    world.chore("webhook wallet")
    assert behind(world) == {"wallet": 400}

    receiver.answer = lambda _received: 200
    world.clock.advance(10)
    world.chore("webhook wallet")
    assert behind(world) == {"wallet": 0}
    world.restart(webhooks={})
    assert behind(world) == {}

from datetime import timedelta

import pytest

from console.access import people
from console.access.changes import Change
from tests.support.access import (
    OPERATOR,
    enrol,
    is_in,
    log_in,
    secret_on,
    stored_bytes,
    with_password,
)
from tests.support.web import PASSWORD

EMAIL = "finance1@payops.example"


@pytest.fixture
def enrolled(world):
    with_password(world, "finance1")
    return enrol(world, log_in(world, EMAIL)[0])


def try_code(world, code):
    client, answer = log_in(world, EMAIL)
    assert answer.location == "/login/code"
    client.submit("/login/code", code=code)
    return is_in(client)


@pytest.mark.parametrize(
    ("role", "settings", "required"),
    [
        ("finance", {}, True),
        ("admin", {}, True),
        ("support", {}, False),
        ("support", {"approvals": {"roles": ["support"]}}, True),
        ("finance", {"require_mfa": False}, False),
    ],
)
def test_who_must_enrol(make_world, role, settings, required):
    world = make_world(**settings)
    client, answer = log_in(world, with_password(world, role).name)
    assert answer.location == ("/account/two-step" if required else "/")
    assert is_in(client) is not required


def test_a_role_that_arrives_mid_session_brings_the_requirement(world):
    agent = with_password(world, "support")
    client, _ = log_in(world, agent.name)
    people.change_access(world.runtime, OPERATOR, Change.SET_ROLES, agent.name, roles=["finance"])
    assert client.get("/account").location == "/account/two-step?next=/account"
    enrol(world, client)
    assert is_in(client)


def test_enrolment_needs_a_right_code_and_keeps_its_key_over_a_slip(world):
    client, _ = log_in(world, with_password(world, "finance1").name)
    key = secret_on(client.get("/account/two-step"))
    again = client.submit("/account/two-step", code="abcdef")
    assert (again.status_code, secret_on(again)) == (422, key)
    assert not is_in(client)
    assert secret_on(log_in(world, EMAIL)[0].get("/account/two-step")) != key


def test_a_password_alone_opens_nothing_and_cannot_enrol_again(world, enrolled):
    client, _ = log_in(world, EMAIL)
    assert not is_in(client)
    for path in ("/account/two-step", "/account/password", "/account/recovery-codes"):
        assert client.get(path).location.startswith("/login/code")
        assert client.submit(path, current=PASSWORD).location.startswith("/login/code")


@pytest.mark.usefixtures("both_engines")
def test_a_used_code_never_works_twice(world, enrolled):
    app, _ = enrolled
    assert not try_code(world, app.at(world.clock.now))  # it was used to enrol
    world.clock.advance(30)
    code = app.at(world.clock.now)
    assert try_code(world, f"{code[:3]} {code[3:]}")
    assert not try_code(world, code)
    world.clock.advance(30)
    assert not try_code(world, code)


@pytest.mark.parametrize(("steps", "works"), [(-2, False), (-1, True), (1, True), (2, False)])
def test_a_phone_may_be_half_a_minute_off(world, enrolled, steps, works):
    world.clock.advance(300)
    phone_time = world.clock.now + timedelta(seconds=30 * steps)
    assert try_code(world, enrolled[0].at(phone_time)) is works


def test_each_recovery_code_works_once(world, enrolled):
    _, codes = enrolled
    assert len(set(codes)) == 10
    assert try_code(world, codes[0].upper())
    assert not try_code(world, codes[0])
    assert try_code(world, codes[1].replace("-", ""))


def test_new_recovery_codes_replace_the_old(world, enrolled):
    _, codes = enrolled
    client, _ = log_in(world, EMAIL)
    client.submit("/login/code", code=codes[0])
    assert client.submit("/account/recovery-codes", current="wrong").status_code == 422
    assert client.submit("/account/recovery-codes", current=PASSWORD).status_code == 200
    assert not try_code(world, codes[1])


def test_the_right_password_does_not_buy_more_guesses_at_the_code(world, enrolled):
    client, _ = log_in(world, EMAIL)
    for _ in range(10):
        assert not try_code(world, "çççççç")
    assert client.submit("/login/code", code=enrolled[1][0]).status_code == 429


def test_the_wait_for_a_code_is_short(world, enrolled):
    client, _ = log_in(world, EMAIL)
    world.clock.advance(600)
    assert client.submit("/login/code", code=enrolled[1][0]).location == "/login"


def test_the_key_and_recovery_codes_are_not_readable_on_disk(world, enrolled):
    app, codes = enrolled
    for secret in (app.secret, codes[0], codes[0].replace("-", "")):
        assert secret.encode() not in stored_bytes(world)


def test_a_reset_signs_out_and_asks_to_enrol_again(world, enrolled):
    client, _ = log_in(world, EMAIL)
    client.submit("/login/code", code=enrolled[1][0])
    people.change_access(world.runtime, OPERATOR, Change.RESET_TWO_STEP, EMAIL)
    assert client.get("/account").location.startswith("/login?")
    enrol(world, log_in(world, EMAIL)[0])
    assert not try_code(world, enrolled[1][1])


def test_it_cannot_be_turned_off_where_it_is_required(world, enrolled):
    client, _ = log_in(world, EMAIL)
    client.submit("/login/code", code=enrolled[1][0])
    assert client.submit("/account/two-step/off", current=PASSWORD).status_code == 409


def test_others_turn_it_on_and_off_with_their_password(world):
    email = with_password(world, "support").name
    (client, _), (other, _) = log_in(world, email), log_in(world, email)
    assert 'id="field-current-error"' in client.submit("/account/two-step", code="1").text
    enrol(world, client, current=PASSWORD)
    assert not is_in(other)
    assert log_in(world, email)[1].location == "/login/code"
    assert client.submit("/account/two-step/off", current=PASSWORD).status_code == 303
    assert log_in(world, email)[1].location == "/"

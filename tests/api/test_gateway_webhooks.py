import pytest
from click.testing import CliRunner
from sqlalchemy import select

from console.api.gateway_webhooks import MAX_BODY_BYTES, REQUESTS_PER_S
from console.cli import gateway as gateway_command
from console.sandbox import faults
from console.store.tables.operations import OperationRow
from console.tracking import hints
from console.tracking.hints import webhook_tokens
from tests.support.steps import call, claim_one, commit
from tests.support.web import signed_out
from tests.support.world import SECRET_KEY


def address(world):
    return f"/webhooks/main/{webhook_tokens(world.runtime.settings, 'main')[0]}"


def hint(world, external_id=None, **data):
    body = {"data": {"external_id": external_id, **data}}
    return signed_out(world).post(address(world), json=body)


def look_ups(world):
    return len(world.sandbox.requests("lookup"))


@pytest.mark.usefixtures("both_engines", "both_profiles")
def test_a_return_reported_twice_is_refunded_once(world):
    paid = world.paid()
    world.sandbox.set_status("withdrawal", paid.external_id, "returned")
    for _ in range(2):
        assert hint(world, paid.external_id, status="returned").status_code == 200
        world.pass_time(60)

    assert world.money_events(paid) == ["reserve.captured", "reserve.refunded"]


@pytest.mark.usefixtures("both_profiles")
def test_an_old_failed_and_then_paid_again_change_nothing(world):
    paid = world.paid()
    events = world.events(paid)
    for status in ("failed", "completed"):
        hint(world, paid.external_id, id=paid.gateway_id, status=status)
        world.pass_time(60)

    assert look_ups(world) >= 2
    assert (world.get(paid).state, world.events(paid)) == ("succeeded", events)
    assert world.payments(paid) == 1


@pytest.mark.parametrize(
    ("suffix", "encoding", "declared"),
    [
        ("/pix", "utf-8", ""),
        ("/", "utf-8-sig", ""),
        ("", "utf-16", ""),
        ("/pix", "latin-1", "latin1"),
    ],
)
def test_a_hint_is_taken_however_it_is_addressed_and_written(world, suffix, encoding, declared):
    review = world.under_review()
    world.sandbox.set_status("withdrawal", review.external_id, "completed")
    text = f'{{"data": {{"external_id": "{review.external_id}", "message": "Olá\n"}}}}'
    reply = signed_out(world).post(
        address(world) + suffix,
        data=text.encode(encoding),
        content_type=f"application/json; charset={declared}",
    )
    world.work()

    assert (reply.status_code, world.get(review).state) == (200, "succeeded")


def test_the_gateways_id_is_enough(world):
    review = world.under_review()
    world.sandbox.set_status("withdrawal", review.external_id, "completed")
    hint(world, id=review.gateway_id)
    world.work()

    assert world.get(review).state == "succeeded"


def test_a_hint_that_outruns_the_look_up_is_still_followed(world):
    paid = world.paid()
    hint(world, paid.external_id)
    world.work()
    world.sandbox.set_status("withdrawal", paid.external_id, "returned")
    world.pass_time(30)

    assert world.get(paid).state == "returned"


@pytest.mark.usefixtures("both_engines")
def test_what_we_do_not_know_gets_the_same_answer_and_no_call(world):
    paid = world.paid()
    world.sandbox.plant("withdrawal", "theirs")
    others = [hint(world, name) for name in ("theirs", "a\0b", "\ud800", "x" * 9000, 7, [], None)]
    world.work()
    assert (look_ups(world), len(world.rows(select(OperationRow)))) == (0, 1)

    known = hint(world, paid.external_id)
    assert {(other.status, other.data) for other in others} == {(known.status, known.data)}


@pytest.mark.parametrize(
    "path", ["main/wrong", "main/wrong/pix", "main/%C3%A7", "main/%00", "other/TOKEN", "main/"]
)
def test_a_wrong_address_is_not_found(world, path):
    path = path.replace("TOKEN", address(world).rpartition("/")[2])
    assert signed_out(world).post(f"/webhooks/{path}", json={}).status_code == 404


def test_the_address_outlasts_a_key_rotation_and_yields_to_a_chosen_token(world):
    old = address(world)
    world.restart(secret_key=SECRET_KEY[::-1], previous_secret_keys=[SECRET_KEY])
    assert address(world) != old
    assert signed_out(world).post(old, json={}).status_code == 200

    world.restart(gateway={"webhook_token": "a-token-chosen-for-tests"})
    assert signed_out(world).post(old, json={}).status_code == 404
    assert signed_out(world).post("/webhooks/main/a-token-chosen-for-tests", json={}).json == {}


@pytest.mark.parametrize(
    ("body", "status"),
    [(b" " * (MAX_BODY_BYTES + 1), 413), (b"<html>", 400), (b"\xff", 400), (b"[" * 9000, 400)],
    ids=["large", "html", "bytes", "deep"],
)
def test_a_bad_body_is_refused(world, body, status):
    assert signed_out(world).post(address(world), data=body).status_code == status


def test_past_the_rate_it_answers_429_until_the_next_second(world):
    statuses = [hint(world, "theirs").status_code for _ in range(REQUESTS_PER_S + 1)]
    assert statuses == [200] * REQUESTS_PER_S + [429]
    world.clock.advance(1)
    assert hint(world, "theirs").status_code == 200


def test_a_flood_about_one_operation_makes_few_calls_and_few_writes(world, monkeypatch):
    paid = world.paid()
    writes, write = [], world.store.write
    for _ in range(40):
        with monkeypatch.context() as patch:
            patch.setattr(world.store, "write", lambda: writes.append(1) or write())
            hint(world, paid.external_id)
            hint(world, paid.external_id)
        world.work()
        world.clock.advance(0.25)

    assert len(writes) <= 3
    assert look_ups(world) == 2


def test_a_flood_about_many_operations_is_paced(world, monkeypatch):
    monkeypatch.setattr(hints, "HINT_BURST", 3)
    for paid in [world.paid() for _ in range(6)]:
        hint(world, paid.external_id)
    world.work()

    assert look_ups(world) == 3


def test_hints_do_not_cut_a_retry_after_short(world):
    paid = world.paid()
    world.sandbox.fail(faults.rate_limited(retry_after="300"), on="lookup")
    hint(world, paid.external_id)
    claim = claim_one(world)
    hint(world, paid.external_id)
    commit(world, call(world, claim))
    for _ in range(4):
        world.pass_time(60)
        hint(world, paid.external_id)

    assert look_ups(world) == 1


def test_the_command_prints_the_address(make_world, monkeypatch):
    world = make_world(public_url="https://payops.example")
    monkeypatch.setattr(gateway_command, "load_settings", lambda: world.runtime.settings)
    printed = CliRunner().invoke(gateway_command.command, ["webhook-url", "main"])
    unknown = CliRunner().invoke(gateway_command.command, ["webhook-url", "other"])

    assert printed.stdout == f"https://payops.example{address(world)}\n"
    assert (unknown.exit_code, "Configured: main" in unknown.output) == (1, True)

import io
import json

import pytest
from sqlalchemy import select

from console.operations.envelope import MAX_ENVELOPE_BYTES
from console.store.tables.operations import OperationRow
from tests.support.api import (
    OPERATIONS,
    api_client,
    envelope,
    fields_at_fault,
    problem,
    sent,
    with_body_text,
)

FORMS = pytest.mark.parametrize("form", ["string", "object"])


@pytest.mark.usefixtures("both_engines")
def test_a_submission_is_paid_once_however_often_it_is_repeated(world, api):
    request = envelope(world, deadline="2026-03-02T10:00:00-03:00")
    first, again = api.post(OPERATIONS, json=request), api.post(OPERATIONS, json=request)
    world.work()
    last = api.post(OPERATIONS, json=request)

    assert [reply.status_code for reply in (first, again, last)] == [201, 200, 200]
    assert (first.json["state"], first.json["reserve"]) == ("sending", "held")
    assert api.get(first.location).json == last.json
    assert (last.json["state"], last.json["object"]["status"]) == ("succeeded", "completed")
    operation = world.get(first.json["id"])
    assert operation.deadline.isoformat() == "2026-03-02T13:00:00+00:00"
    assert world.payments(operation) == 1
    other = api.post(OPERATIONS, json=envelope(world, amount_minor=12551))
    problem(other, 409, "external_id_conflict")


def test_a_string_body_is_sent_byte_for_byte(world, api):
    body = (
        json.dumps(json.loads(envelope(world)["body"]), indent=3).replace("Exemplo", "São") + "\n"
    )
    created = api.post(OPERATIONS, json=envelope(world, body=body))
    world.work()
    assert [send.body for send in world.sends(world.get(created.json["id"]))] == [body.encode()]


@FORMS
@pytest.mark.parametrize(("written", "amount_minor"), [(b"19.99", 1999), (b"8.20", 820)])
def test_decimal_reais_are_exact_and_sent_unchanged(make_world, form, written, amount_minor):
    world = make_world("token")
    api, body = api_client(world), envelope(world, amount_minor=amount_minor)["body"]
    created = api.post(OPERATIONS, data=with_body_text(body, form))
    world.work()

    operation = world.get(created.json["id"])
    assert created.json["amount_minor"] == amount_minor
    (send,) = world.sends(operation)
    assert written + b"," in send.body
    assert world.payments(operation) == 1


@FORMS
@pytest.mark.usefixtures("both_engines")
def test_a_bad_body_is_named_and_stores_nothing(world, api, form):
    good = envelope(world)["body"]
    syntax = (422, "body") if form == "string" else (400, "request")
    amount, external_id = (422, "body.amount.value"), (422, "body.external_id")
    for old, new, (status, field), says in [
        ('"pix",', f'"{"x" * 65536}",', (413, "body"), "65536"),
        ('"pix",', "[" * 40 + "]" * 40 + ",", syntax, "nested"),
        ('"pix",', "[" * 20000 + "]" * 20000 + ",", syntax, "nested"),
        ('"value": 12550', '"value": 1, "value": 2', syntax, "duplicate key 'value'"),
        ("Exemplo", "\\u0000", syntax, "NUL"),
        ("Exemplo", "\\ud800", syntax, "surrogate"),
        ("12550", "NaN", syntax, "NaN"),
        ("12550", "1e999999", syntax, "number"),
        ('"value": 12550,', "", amount, "missing"),
        ("12550", "0", amount, "greater than zero"),
        ("12550", "-1", amount, "greater than zero"),
        ("12550", "125.5", amount, "whole number"),
        ("12550", '"12550"', amount, "JSON number"),
        ("12550", "true", amount, "JSON number"),
        ("12550", "9" * 30, amount, "limit"),
        ("BRL", "USD", (422, "body.amount.currency"), "BRL"),
        ('"wdr_sample_api_0001"', '"has space"', external_id, "matches"),
        ('"wdr_sample_api_0001"', f'"{"x" * 65}"', external_id, "matches"),
        ('"wdr_sample_api_0001"', "7", external_id, "matches"),
        (good, "[]", (422, "body"), "JSON object"),
    ]:
        reply = api.post(OPERATIONS, data=with_body_text(good.replace(old, new, 1), form))
        assert fields_at_fault(reply, status) == [field], says
        assert says in reply.json["detail"]
    assert not world.rows(select(OperationRow.id))


@FORMS
def test_a_fraction_of_a_centavo_is_refused(make_world, form):
    world = make_world("token")
    body = envelope(world)["body"].replace("125.50", "125.505")
    reply = api_client(world).post(OPERATIONS, data=with_body_text(body, form))
    assert fields_at_fault(reply) == ["body.amount"]


@pytest.mark.usefixtures("both_engines")
def test_a_bad_envelope_is_named_and_stores_nothing(world, api):
    now = world.clock().isoformat()
    for change, field in [
        ({"gateway": "other"}, "gateway"),
        ({"kind": "refund"}, "kind"),
        ({"body": None}, "body"),
        ({"dead_line": now}, "dead_line"),
        ({"deadline": "2026-03-02T10:00:00"}, "deadline"),
        ({"deadline": "2026-02-30T10:00:00Z"}, "deadline"),
        ({"deadline": "0001-01-01T00:00:00+14:00"}, "deadline"),
        ({"deadline": "9999-12-31T23:59:59Z"}, "deadline"),
        ({"deadline": 1772452800}, "deadline"),
        ({"sent": sent(world, key="x")}, "sent.key"),
        ({"sent": sent(world, key_id="")}, "sent.key_id"),
        ({"sent": sent(world, idempotency_key="short")}, "sent.idempotency_key"),
        ({"sent": sent(world, first_sent_at="2027-01-01T00:00:00Z")}, "sent.first_sent_at"),
        ({"sent": sent(world, attempts=[{"at": "2027-01-01T00:00:00Z"}])}, "sent.attempts.0.at"),
        ({"sent": sent(world, attempts=[{"at": now, "status": 10**30}])}, "sent.attempts.0.status"),
        ({"sent": sent(world, attempts=[{"at": now}] * 101)}, "sent.attempts"),
    ]:
        assert fields_at_fault(api.post(OPERATIONS, json=envelope(world, **change))) == [field]
    assert fields_at_fault(api.post(OPERATIONS, json={})) == ["gateway", "kind", "body"]
    assert fields_at_fault(api.post(OPERATIONS + "?dry_run=1", json=envelope(world))) == ["dry_run"]
    for data, says in [(b"", "JSON"), (b'{"kind": "\xe3"}', "UTF-8"), (b'{"a":1,"a":2}', "'a'")]:
        assert says in problem(api.post(OPERATIONS, data=data), 400, "malformed_json")["detail"]
    assert not world.rows(select(OperationRow.id))


def test_the_largest_body_fits_even_when_every_character_is_escaped(world, api):
    body = envelope(world)["body"].ljust(65536)
    escaped = '"' + "".join(f"\\u{ord(char):04x}" for char in body) + '"'
    assert api.post(OPERATIONS, data=with_body_text(escaped, "as is")).status_code == 201


def test_an_oversized_request_is_refused_whether_or_not_it_states_its_length(world, api):
    data = json.dumps(envelope(world)).encode().ljust(MAX_ENVELOPE_BYTES + 10)
    problem(api.post(OPERATIONS, data=data), 413, "too_large")
    chunked = {"wsgi.input_terminated": True, "HTTP_TRANSFER_ENCODING": "chunked"}
    reply = api.post(OPERATIONS, input_stream=io.BytesIO(data), environ_overrides=chunked)
    problem(reply, 413, "too_large")

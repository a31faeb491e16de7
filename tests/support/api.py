"""A platform's view of a world: the API, with a token."""

import json
from datetime import timedelta

from console.access.tokens import Scope, add_token
from console.domain.actors import SYSTEM
from tests.support.web import signed_out

OPERATIONS = "/api/v1/operations"


def new_token(world, scopes=Scope):
    return add_token(world.runtime, SYSTEM, "-".join(["platform", *scopes]), scopes)


def api_client(world, scopes=Scope):
    client = signed_out(world)
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {new_token(world, scopes)}"
    return client


def envelope(world, external_id="wdr_sample_api_0001", amount_minor=12550, **more):
    body = world.body(external_id, amount_minor).decode()
    return {"gateway": "main", "kind": "withdrawal", "body": body} | more


def sent(world, **more):
    return {
        "idempotency_key": "the-platforms-own-key",
        "key_id": world.rules.key_id,
        "first_sent_at": (world.clock() - timedelta(minutes=5)).isoformat(),
    } | more


def with_body_text(text, form):
    """An envelope's bytes, with `text` as a string or spliced in as it stands."""
    body = json.dumps(text) if form == "string" else text
    return f'{{"gateway": "main", "kind": "withdrawal", "body": {body}}}'.encode()


def problem(response, status, code=None):
    assert (response.status_code, response.mimetype) == (status, "application/problem+json")
    assert response.json["status"] == status
    assert len(response.json["trace_id"]) == 32
    assert code in (None, response.json["code"])
    return response.json


def fields_at_fault(response, status=422):
    return [error["field"] for error in problem(response, status)["errors"]]

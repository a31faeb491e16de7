"""The description, and the API held to it by schemathesis."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from console.api.v1 import ROUTES
from console.domain.states import Action
from tests.support.api import OPERATIONS, envelope, new_token, sent
from tests.support.web import app_of

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
    checks.negative_data_rejection,
]


@pytest.fixture
def schema(world):
    return schemathesis.openapi.from_wsgi("/api/v1/openapi.json", app_of(world))


@pytest.fixture
def headers(world):
    return {"Authorization": f"Bearer {new_token(world)}"}


def test_the_description_is_valid_and_has_every_route(world, schema):
    schema.validate()
    served = {
        rule.rule.replace("<", "{").replace(">", "}")
        for rule in app_of(world).url_map.iter_rules()
        if rule.rule.startswith("/api/")
    }
    assert served == {*schema.raw_schema["paths"], "/api/v1/openapi.json"}


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.view.__name__)
def test_generated_requests_get_described_answers(world, schema, headers, route, mode):
    world.paid()

    @seed(1)
    @settings(
        max_examples=20, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(schema[route.path][route.method].as_strategy(generation_mode=mode))
    def run(case):
        case.call_and_validate(headers=headers, checks=CHECKS)

    run()


def test_requests_that_succeed_get_described_answers(world, schema, headers):
    """Random ids and bodies never get this far."""
    refused = world.act_and_approve(Action.REISSUE, world.refused())
    attempts = [{"at": world.clock().isoformat(), "status": 500, "body": {"code": "x"}}]
    hand_over = envelope(world, sent=sent(world, attempts=attempts))
    reserve = {"path_parameters": {"id": refused.successor_id}, "body": {"reserved": True}}
    for path, method, parts, status in [
        (OPERATIONS, "POST", {"body": hand_over}, 201),
        (OPERATIONS, "POST", {"body": hand_over}, 200),
        (OPERATIONS, "POST", {"body": envelope(world, amount_minor=1)}, 409),
        (OPERATIONS + "/{id}", "GET", {"path_parameters": {"id": refused.id}}, 200),
        (OPERATIONS + "/{id}/reserve", "POST", reserve, 200),
        (OPERATIONS, "GET", {"query": {"limit": 2}}, 200),
        ("/api/v1/events", "GET", {}, 200),
    ]:
        case = schema[path][method].Case(**parts)
        assert case.call_and_validate(headers=headers, checks=CHECKS).status_code == status

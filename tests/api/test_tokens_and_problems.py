import pytest

from console.access.tokens import Scope
from console.api.v1 import ROUTES
from console.store.store import StoreUnavailable
from tests.support.api import OPERATIONS, api_client, problem
from tests.support.web import signed_in, signed_out


def test_each_route_needs_a_token_with_its_own_scope(world):
    by_scope = {scope: api_client(world, [scope]) for scope in Scope}
    person = signed_in(world, world.person("finance1"))
    for route in ROUTES:
        path, needed = route.path.format(id="op_1"), "submit" if route.method == "POST" else "read"
        for header in ("", "Bearer", "Bearer payops_unheard_of", "Bearer é", "Basic YTpi"):
            reply = signed_out(world).open(
                path, method=route.method, headers={"Authorization": header}
            )
            problem(reply, 401, "unauthorized")
            assert reply.headers["WWW-Authenticate"] == "Bearer"
        problem(person.open(path, method=route.method), 401)
        for scope, client in by_scope.items():
            assert (client.open(path, method=route.method).status_code == 403) == (scope != needed)


def test_a_wrong_path_or_method_is_a_problem_too(api):
    problem(api.get("/api/v2/operations"), 404, "not_found")
    reply = api.delete(OPERATIONS)
    problem(reply, 405, "method_not_allowed")
    assert {"GET", "POST"} <= set(reply.allow)


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [(StoreUnavailable, 503, "unavailable"), (RuntimeError, 500, "internal_error")],
)
def test_a_failure_of_ours_keeps_its_inner_words_to_itself(
    world, api, monkeypatch, error, status, code
):
    def fail():
        raise error("host=db.internal")

    monkeypatch.setattr(world.store, "read", fail)
    assert "db.internal" not in str(problem(api.get(OPERATIONS), status, code))

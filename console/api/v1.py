"""The platform API. One table of routes both serves the requests and describes them."""

from functools import cache, partial

from flask import Blueprint, Response, url_for

from console.access.tokens import Scope, Token
from console.api import schemas
from console.api.auth import require_scope, runtime
from console.api.openapi import Route, description_of
from console.api.problems import problem_for, rejection
from console.api.reading import read_json, read_query
from console.delivery.describe import describe
from console.delivery.feed import read_feed
from console.domain import strict_json
from console.domain.actors import By
from console.domain.typed_text import typed_text
from console.operations import intake, reserves
from console.operations.envelope import BodyTooLarge, Envelope
from console.reports import listing
from console.store.rows import existing
from console.store.tables.operations import OperationRow

blueprint = Blueprint("api", __name__)
# The application's own handler calls this, also for a path or method that no route has.
blueprint.record_once(lambda state: state.app.extensions.update(api_error=problem_for))


def submit_operation(token: Token, body: Envelope) -> Response:
    """Store an operation for the worker to send or, with `sent`, hand one over."""
    try:
        submission = body.read(runtime().gateways)
    except BodyTooLarge as fault:
        raise rejection([fault], 413, "too_large") from None
    taken = intake.submit(runtime(), submission, By(token.name))
    response = _json(describe(runtime().settings, taken.operation), 201 if taken.is_new else 200)
    response.location = url_for(".get_operation", id=taken.operation.id)
    return response


def get_operation(token: Token, id: str) -> Response:
    """Read an operation."""
    with runtime().store.read() as reading:
        return _json(describe(runtime().settings, existing(reading, OperationRow, id)))


def list_operations(token: Token, query: schemas.OperationsQuery) -> Response:
    """List operations, newest first."""
    with runtime().store.read() as reading:
        page = listing.list_operations(reading, **dict(query))
    data = [describe(runtime().settings, operation) for operation in page.operations]
    return _json({"data": data, "next_cursor": page.next_cursor})


def answer_reserve(token: Token, id: str, body: schemas.ReserveAnswer) -> Response:
    """Confirm or decline the reserve of a reissue, or of a withdrawal after a restore."""
    by = By(token.name, remark=typed_text("reference", body.reference, required=False))
    operation = reserves.answer(runtime(), id, reserved=body.reserved, by=by)
    return _json(describe(runtime().settings, operation))


def list_events(token: Token, query: schemas.EventsQuery) -> Response:
    """Read the event feed, oldest first. Paging with `after` never skips an event."""
    return _json({"data": read_feed(runtime(), token.name, query.after, query.limit)})


_OPERATIONS = "/api/v1/operations"
_NO_SUCH = {404: "There is no such operation."}

ROUTES = (
    Route(
        "POST",
        _OPERATIONS,
        Scope.SUBMIT,
        submit_operation,
        schemas.Operation,
        {
            201: "Stored.",
            200: "A repeat of a stored request.",
            409: "The external_id is stored with another request, or the gateway is only observed.",
        },
        body=Envelope,
    ),
    Route(
        "GET",
        _OPERATIONS,
        Scope.READ,
        list_operations,
        schemas.OperationPage,
        {200: "A page. The last has no `next_cursor`."},
        query=schemas.OperationsQuery,
    ),
    Route(
        "GET",
        _OPERATIONS + "/{id}",
        Scope.READ,
        get_operation,
        schemas.Operation,
        {200: "The operation.", **_NO_SUCH},
    ),
    Route(
        "POST",
        _OPERATIONS + "/{id}/reserve",
        Scope.SUBMIT,
        answer_reserve,
        schemas.Operation,
        {200: "Recorded, or a repeat.", 409: "It is too late for this answer.", **_NO_SUCH},
        body=schemas.ReserveAnswer,
    ),
    Route(
        "GET",
        "/api/v1/events",
        Scope.READ,
        list_events,
        schemas.EventPage,
        {200: "A page, empty if nothing is new.", 409: "No event has the id in `after`."},
        query=schemas.EventsQuery,
    ),
)


def _serve(route: Route, **arguments: object) -> Response:
    token = require_scope(route.scope)
    query = read_query(route.query)
    if route.query is not schemas.NoQuery:
        arguments["query"] = query
    if route.body:
        arguments["body"] = read_json(route.body)
    response: Response = route.view(token, **arguments)
    return response


for _route in ROUTES:
    _rule = _route.path.replace("{", "<").replace("}", ">")
    blueprint.add_url_rule(
        _rule, _route.view.__name__, partial(_serve, _route), methods=[_route.method]
    )


@blueprint.get("/api/v1/openapi.json")
def openapi() -> Response:
    """Open to all: it is the same for every installation, and holds none of its data."""
    return _json(_description())


@cache
def _description() -> object:
    return description_of(ROUTES)


def _json(document: object, status: int = 200) -> Response:
    return Response(strict_json.dumps(document), status, mimetype="application/json")

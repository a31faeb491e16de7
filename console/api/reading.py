"""A request's JSON and query, read into a schema or refused with the fields at fault."""

from typing import TypeVar

from flask import request
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import RequestEntityTooLarge

from console.api.problems import rejection
from console.domain import strict_json
from console.domain.text import InvalidInput
from console.operations.envelope import MAX_ENVELOPE_BYTES, faults_in

Schema = TypeVar("Schema", bound=BaseModel)


def read_json(schema: type[Schema]) -> Schema:
    """Whatever the Content-Type says: no browser can send the token, so there is no forgery."""
    # One over, since Werkzeug cuts a body of unstated length at the limit without a word.
    request.max_content_length = MAX_ENVELOPE_BYTES + 1
    try:
        data = request.get_data()
        if len(data) > MAX_ENVELOPE_BYTES:
            raise RequestEntityTooLarge
        document = strict_json.loads(data, "request")
    except RequestEntityTooLarge:
        fault = InvalidInput("request", f"The request is larger than {MAX_ENVELOPE_BYTES} bytes.")
        raise rejection([fault], 413, "too_large") from None
    except InvalidInput as fault:
        raise rejection([fault], 400, "malformed_json") from None
    return _validated(schema, document)


def read_query(schema: type[Schema]) -> Schema:
    """An empty parameter is one that was not given."""
    given = {}
    for name, values in request.args.lists():
        if len(values) > 1:
            raise InvalidInput(name[:100], "Give this parameter once.")
        if values[0] or name not in schema.model_fields:
            given[name] = values[0]
    return _validated(schema, given)


def _validated(schema: type[Schema], document: object) -> Schema:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        raise rejection(faults_in(error)) from None

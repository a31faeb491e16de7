"""Every error of the API, as an RFC 9457 problem with a stable code and a trace id."""

import secrets
from collections.abc import Mapping, Sequence
from http import HTTPStatus

import structlog
from flask import Response, g
from pydantic import BaseModel, Field
from werkzeug.exceptions import HTTPException

from console.domain.refusals import NotFound, Refused
from console.domain.text import InvalidInput
from console.store.store import StoreUnavailable

MEDIA_TYPE = "application/problem+json"

# Spelled out, since Python's own names for statuses change between versions.
_CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    413: "too_large",
    429: "rate_limited",
    500: "internal_error",
    503: "unavailable",
}

_log = structlog.get_logger()


class FieldError(BaseModel):
    field: str = Field(description="A dotted path, or the name of a query parameter.")
    detail: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str = Field(description="Stable: decide by this, not by `detail`.")
    detail: str
    trace_id: str = Field(description="The console logs the error under this id.")
    errors: list[FieldError]


class ApiError(HTTPException):
    def __init__(
        self,
        status: int,
        problem_code: str,
        detail: str,
        *,
        errors: Sequence[FieldError] = (),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(detail)
        self.code, self.problem_code = status, problem_code
        self.errors, self.headers = list(errors), dict(headers or {})


def rejection(
    faults: Sequence[InvalidInput], status: int = 422, code: str = "invalid_input"
) -> ApiError:
    errors = [FieldError(field=fault.field, detail=str(fault.message)) for fault in faults]
    return ApiError(status, code, " ".join(map(str, faults)), errors=errors)


def problem_for(error: Exception) -> Response:
    known = _as_api_error(error)
    status = HTTPStatus(known.code or 500)
    problem = Problem(
        type="about:blank",
        title=status.phrase,
        status=status.value,
        code=known.problem_code,
        detail=known.description or status.description,
        trace_id=g.setdefault("trace_id", secrets.token_hex(16)),
        errors=known.errors,
    )
    _log.info("api_problem", code=problem.code, trace_id=problem.trace_id)
    return Response(problem.model_dump_json(), status.value, known.headers, mimetype=MEDIA_TYPE)


def _as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case InvalidInput():
            return rejection([error])
        case Refused(refusal=why):
            return ApiError(403 if why.of_role else 409, why.code, str(why.message))
        case NotFound():
            return ApiError(404, _CODES[404], "There is no such operation.")
        case StoreUnavailable():
            detail = "The database is unavailable. It is safe to repeat the request."
            return ApiError(503, _CODES[503], detail, headers={"Retry-After": "5"})
        case HTTPException(code=int(status)):
            headers = {name: value for name, value in error.get_headers() if name != "Content-Type"}
            code = _CODES.get(status, f"http_{status}")
            return ApiError(status, code, error.description or "", headers=headers)
    return ApiError(500, _CODES[500], "The console failed. It is safe to repeat the request.")

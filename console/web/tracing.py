"""A trace id for each request, and one line of log."""

import secrets
import time

import structlog
from flask import Flask, Response, g, request

_log = structlog.get_logger()


def init_tracing(app: Flask) -> None:
    app.before_request(_begin)
    app.after_request(_log_request)
    app.teardown_request(lambda _error: structlog.contextvars.clear_contextvars())


def trace_id() -> str:
    found: str = g.setdefault("trace_id", secrets.token_hex(16))
    return found


def _begin() -> None:
    g.began = time.perf_counter()
    structlog.contextvars.bind_contextvars(trace_id=trace_id())


def _log_request(response: Response) -> Response:
    # The route's pattern, because an address can hold a CPF or a webhook's token.
    _log.info(
        "request",
        method=request.method,
        route=request.url_rule.rule if request.url_rule else None,
        status=response.status_code,
        duration_ms=round((time.perf_counter() - g.began) * 1000, 1),
    )
    return response

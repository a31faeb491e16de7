"""Where a gateway posts its webhooks. The answer never shows whether we know the operation."""

import threading
from collections import Counter

from flask import Blueprint, Response, abort, current_app, request
from werkzeug.exceptions import TooManyRequests

from console.api.auth import runtime
from console.api.problems import problem_for, rejection
from console.domain.text import InvalidInput
from console.gateway.charsets import as_utf8
from console.tracking.hints import is_webhook_token, take_hint

MAX_BODY_BYTES = 64 * 1024
REQUESTS_PER_S = 200  # for each gateway, in each process

blueprint = Blueprint("gateway_webhooks", __name__)
blueprint.register_error_handler(Exception, problem_for)
blueprint.record_once(lambda state: state.app.extensions.update(webhook_rate=_Rate()))


class _Rate:
    """Counted in memory, so that turning a flood away costs the database nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._second = 0
        self._requests: Counter[str] = Counter()

    def admits(self, gateway: str, second: int) -> bool:
        with self._lock:
            if second != self._second:
                self._second, self._requests = second, Counter()
            self._requests[gateway] += 1
            return self._requests[gateway] <= REQUESTS_PER_S


# The PIX standard tells a gateway to add /pix to the address that it was given.
@blueprint.post("/webhooks/<gateway>/<token>/<path:suffix>")
@blueprint.post("/webhooks/<gateway>/<token>", strict_slashes=False)
def receive(gateway: str, token: str, suffix: str = "") -> Response:
    # First, so that those without the token cannot use up the gateway's share.
    if not is_webhook_token(runtime().settings, gateway, token):
        abort(404)
    rate: _Rate = current_app.extensions["webhook_rate"]
    if not rate.admits(gateway, int(runtime().store.clock().timestamp())):
        raise TooManyRequests(retry_after=1)
    request.max_content_length = MAX_BODY_BYTES
    body = as_utf8(request.get_data(), request.content_type)
    try:
        take_hint(runtime().store, runtime().gateways[gateway], body)
    except InvalidInput as fault:
        raise rejection([fault], 400, "bad_request") from None
    return Response("{}", 200, mimetype="application/json")

"""The status of a page that is drawn again after a form, or for a poll."""

from flask import request

from console.domain.refusals import Refusal

STOP_POLLING = 286  # htmx's


def status_of(refused: Refusal | None = None, error: object = None, *, live: bool = True) -> int:
    if refused:
        return 403 if refused.of_role else 409
    if error:
        return 422
    return STOP_POLLING if not live and "PayOps-Poll" in request.headers else 200

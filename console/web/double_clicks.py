"""The second half of a double click lands on the page that the first half opened.

So a page that a click opened stamps its confirming forms with the time, through `ui.confirms()`.
The style sheet keeps a stamped form's buttons out of reach for a second, and its view calls
`refuse_double_click()` for whatever gets past that.
"""

import time
from urllib.parse import urlsplit

from flask import Flask, Response, after_this_request, request, session

from console.domain.refusals import Refused, refusal
from console.domain.text import N_

# Longer than any system's double click, and no longer than `settle` in console.css.
SETTLE_S = 1.0
_TOO_SOON = refusal(
    "too_soon",
    N_(
        "That came just as the page opened, like a double click, so it did not count. "
        "Read this page, then press the button again."
    ),
)


def init_double_clicks(app: Flask) -> None:
    app.jinja_env.globals["drawn_at"] = _drawn_at


def refuse_double_click() -> None:
    """Call it before acting, where a refusal draws the form again with what was typed."""
    if _is_recent(request.form.get("drawn_at", 0.0, type=float)):
        raise Refused(_TOO_SOON)
    after_this_request(_remember_where_it_leads)


def _remember_where_it_leads(response: Response) -> Response:
    if response.location:
        session["confirmed"] = (urlsplit(response.location).path, time.time())
    return response


def _drawn_at() -> float | None:
    """None where no click opened the page: a typed address, a poll, or a program's request."""
    path, confirmed_at = session.get("confirmed", ("", 0.0))
    follows_confirmation = path == request.path and _is_recent(confirmed_at)
    browser_came_from_page = request.referrer and "text/html" in request.headers.get("Accept", "")
    is_drawn_again = "drawn_at" in request.form
    return time.time() if follows_confirmation or browser_came_from_page or is_drawn_again else None


def _is_recent(moment: float) -> bool:
    """By the wall clock, as the browser counts. Another machine's may be a little ahead."""
    return abs(time.time() - moment) < SETTLE_S

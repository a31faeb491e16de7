"""Search. Results answer the POST itself, so no CPF or PIX key ends up in an address."""

from flask import Blueprint, redirect, request, url_for
from werkzeug.wrappers import Response

from console.domain.copied_text import plain_text
from console.domain.masking import mask_text
from console.domain.text import InvalidInput
from console.reports.search import MAX_IDS, Hit, Match, lines_of, search
from console.web.context import actor, runtime
from console.web.formatting import translate
from console.web.rendering import render_page

blueprint = Blueprint("search", __name__)

_ECHOED_CHARS = 600


@blueprint.route("/search", methods=["GET", "POST"])
def find() -> Response:
    pasted = request.values.get("q", "").strip()
    if not pasted:
        return render_page("search/page.html", most=MAX_IDS)
    with runtime().store.read() as reading:
        try:
            found = search(reading, pasted)
        except InvalidInput as error:
            return render_page("search/page.html", status=422, most=MAX_IDS, error=error.message)
        if found.only:
            return redirect(_address(found.only), 303)
        results = lines_of(reading, found)
    # With results, each row says what found it: a random PIX key could not be masked in the text.
    searched = "" if results else mask_text(plain_text(pasted))
    return render_page(
        "search/page.html",
        most=MAX_IDS,
        searched=searched[:_ECHOED_CHARS] + ("…" if searched[_ECHOED_CHARS:] else ""),
        found=found,
        lines=[line for line, _matches in results],
        hits={line.id: list(map(_captioned, matches)) for line, matches in results},
        missing=found.missing,
        address=_address,
        now=reading.now,
        may_act=actor().may_act,
    )


def _captioned(match: Match) -> Match:
    labels = ", ".join(map(translate, match.labels))
    return match._replace(term=f"{labels}: {match.term}")


def _address(hit: Hit | Match) -> str:
    anchor = f"attempt-{hit.attempt}" if hit.attempt else None
    return url_for(
        "operation.show", operation_id=hit.operation_id, attempt=hit.attempt, _anchor=anchor
    )

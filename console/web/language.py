"""Which language a page is in: the person's choice, else their browser's."""

import re
from pathlib import Path
from zoneinfo import ZoneInfo

from flask import Blueprint, Flask, abort, has_request_context, redirect, request
from flask_babel import Babel, get_locale, gettext
from werkzeug.wrappers import Response

LANGUAGES = {"en": "English", "pt_BR": "Português (Brasil)"}
DEFAULT_LANGUAGE = "en"
CATALOGS = Path(__file__).parent / "translations"

_COOKIE = "payops_language"
_COOKIE_LIFE_S = 365 * 24 * 3600
# Browsers read a backslash as a slash and drop tabs, so "/\host" and "/<tab>/host" lead away.
_OWN_PATH = re.compile(r"/(?!/)[^\\\x00-\x20\x7f\ud800-\udfff]{0,2000}")

blueprint = Blueprint("language", __name__)


def init_language(app: Flask, time_zone: str) -> None:
    zone = ZoneInfo(time_zone)
    Babel(
        app,
        default_translation_directories=str(CATALOGS),
        locale_selector=_wanted_language,
        timezone_selector=lambda: zone,
    )
    app.jinja_env.globals.update(languages=LANGUAGES, language=current_language)
    app.register_blueprint(blueprint)


def current_language() -> str:
    return str(get_locale())


def safe_next(url: str | None) -> str:
    """The address if it is one of our own pages, else the queue's."""
    return url if url and _OWN_PATH.fullmatch(url) else "/"


@blueprint.post("/language")
def choose() -> Response:
    language = request.form.get("language", "")
    if language not in LANGUAGES:
        abort(422, gettext("Choose one of the languages in the menu."))
    response = redirect(safe_next(request.form.get("next")), 303)
    response.set_cookie(
        _COOKIE, language, _COOKIE_LIFE_S, secure=request.is_secure, httponly=True, samesite="Lax"
    )
    return response


def _wanted_language() -> str:
    if not has_request_context():
        return DEFAULT_LANGUAGE
    if (chosen := request.cookies.get(_COOKIE, "")) in LANGUAGES:
        return chosen
    # By language alone: best_match would give English for "pt-PT, en;q=0.5".
    for tag, quality in sorted(request.accept_languages, key=lambda item: -item[1]):
        for language in LANGUAGES:
            if quality and re.split("[-_]", tag.lower())[0] == language[:2]:
                return language
    return DEFAULT_LANGUAGE

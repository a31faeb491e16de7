"""Which language a page is in: the person's choice, else their browser's."""

import re
from zoneinfo import ZoneInfo

from babel.support import NullTranslations
from flask import Blueprint, Flask, abort, has_app_context, has_request_context, redirect, request
from flask_babel import Babel, Domain, get_locale, gettext
from werkzeug.wrappers import Response

from console.web.translations import SOURCE_LANGUAGE, translations_for

LANGUAGES = {"en": "English", "pt_BR": "Português (Brasil)"}

_COOKIE = "payops_language"
_COOKIE_LIFE_S = 365 * 24 * 3600
# Browsers read a backslash as a slash and drop tabs, so "/\host" and "/<tab>/host" lead away.
_OWN_PATH = re.compile(r"/(?!/)[^\\\x00-\x20\x7f\ud800-\udfff]{0,2000}")

blueprint = Blueprint("language", __name__)


class _Catalogs(Domain):  # type: ignore[misc]
    """Flask-Babel's own domain reads only compiled files."""

    def get_translations(self) -> NullTranslations:
        return translations_for(current_language() if has_app_context() else SOURCE_LANGUAGE)


def init_language(app: Flask, time_zone: str) -> None:
    zone = ZoneInfo(time_zone)
    babel = Babel(app, locale_selector=_wanted_language, timezone_selector=lambda: zone)
    babel.domain_instance = _Catalogs()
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
        return SOURCE_LANGUAGE
    if (chosen := request.cookies.get(_COOKIE, "")) in LANGUAGES:
        return chosen
    # By language alone: best_match would give English for "pt-PT, en;q=0.5".
    for tag, quality in sorted(request.accept_languages, key=lambda item: -item[1]):
        for language in LANGUAGES:
            if quality and re.split("[-_]", tag.lower())[0] == language[:2]:
                return language
    return SOURCE_LANGUAGE

"""Bearer tokens, the API's only credential."""

from flask import current_app, request

from console.access.tokens import Scope, Token, authenticate
from console.api.problems import ApiError
from console.runtime import Runtime


def runtime() -> Runtime:
    opened: Runtime = current_app.extensions["runtime"]
    return opened


def require_scope(scope: Scope) -> Token:
    """No scope implies another: a token that only submits cannot list customers' payments."""
    scheme, _, presented = request.headers.get("Authorization", "").partition(" ")
    token = authenticate(runtime(), presented.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        detail = "Send a valid API token, as in Authorization: Bearer TOKEN."
        raise ApiError(401, "unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})
    if scope not in token.scopes:
        challenge = {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="{scope}"'}
        detail = f"This needs a token with the {scope} scope."
        raise ApiError(403, "insufficient_scope", detail, headers=challenge)
    return token

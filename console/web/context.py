"""What a view needs to know about its request."""

from flask import current_app, request
from flask_login import current_user

from console.domain.actors import Actor
from console.runtime import Runtime


def runtime() -> Runtime:
    found: Runtime = current_app.extensions["runtime"]
    return found


def actor() -> Actor:
    return Actor(
        current_user.email, current_user.id, current_user.roles, address=request.remote_addr
    )


def is_page() -> bool:
    """The API has its own credentials and limits, and static files need none."""
    blueprint = current_app.blueprints.get(request.blueprint or "")
    is_api = blueprint is not None and blueprint.import_name.startswith("console.api.")
    return request.endpoint not in (None, "static") and not is_api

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

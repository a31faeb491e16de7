"""The WSGI application: the pages and the API, on one runtime."""

from flask import Flask

from console.discovery import members_named
from console.runtime import Runtime
from console.web.app import create_web_app


def create_app(runtime: Runtime) -> Flask:
    app = create_web_app(runtime)
    for blueprint in members_named("blueprint", "console.api"):
        app.extensions["csrf"].exempt(blueprint)  # no cookie is a credential there
        app.register_blueprint(blueprint)
    return app

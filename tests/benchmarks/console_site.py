"""The console's pages on a data set, for somebody in support."""

import re
from contextlib import contextmanager, redirect_stderr

from flask import session
from flask_wtf.csrf import generate_csrf
from sqlalchemy import select

from console.access.sessions import open_session
from console.application import create_app
from console.domain.actors import Role
from console.logs import configure_logging
from console.runtime import open_runtime
from console.store.tables.access import Proof
from console.store.tables.people import Grant, Person
from tests.benchmarks.datasets import NOW
from tests.benchmarks.installation import UNUSED_GATEWAY, settings_for
from tests.benchmarks.visitor import Visitor


@contextmanager
def console_on(database, log_file):
    """Gives a visitor, and the token for their forms. The clock stands at the data set's end."""
    settings = settings_for(database, UNUSED_GATEWAY)
    runtime = open_runtime(settings, clock=lambda: NOW)
    with log_file.open("a") as log:
        with redirect_stderr(log):
            configure_logging(settings.log_level)
        app = create_app(runtime)
        cookie, token = sign_in(app, "support1@payops.example")
        try:
            yield Visitor(app, cookie), token
        finally:
            runtime.store.close()


def sign_in(app, email):
    """Gives the Cookie header and the CSRF token of a new session."""
    runtime = app.extensions["runtime"]
    with runtime.store.write() as tx:
        person_id = tx.scalar(select(Person.id).where(Person.email == email))
        if person_id is None:
            person_id = tx.new_id("per")
            tx.add(Person(id=person_id, email=email, created_at=tx.now))
            tx.flush()
            tx.add(Grant(person_id=person_id, role=Role.SUPPORT, granted_at=tx.now))
        secret = open_session(tx, runtime, person_id, Proof.SSO)
    with app.test_request_context():
        session["_user_id"], token = secret, generate_csrf()
        value = app.session_interface.get_signing_serializer(app).dumps(dict(session))
    return f"{app.config['SESSION_COOKIE_NAME']}={value}", token


def assets_of(page):
    return re.findall(r'(?:href|src)="(/static/[^"?]+\.(?:css|js))[?"]', page)

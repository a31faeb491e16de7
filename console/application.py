"""The WSGI application: the pages and the API, on one runtime."""

import os
import threading
import time
from functools import cache

import structlog
from flask import Flask

from console.discovery import members_named
from console.operations.restore import hold_after_any_loss
from console.runtime import Runtime
from console.store.store import Store, StoreUnavailable
from console.web.app import create_web_app

log = structlog.get_logger()

_WATCH_EVERY_S = 5


def create_app(runtime: Runtime) -> Flask:
    app = create_web_app(hold_after_any_loss(runtime))
    for blueprint in members_named("blueprint", "console.api"):
        app.extensions["csrf"].exempt(blueprint)  # no cookie is a credential there
        app.register_blueprint(blueprint)
    return app


def watch_for_losses(store: Store) -> None:
    """For a process with no worker, which may go long without a write: after a failover, the other
    machines wait for what it remembers. Starts one thread in each process, however often called."""
    _start_watching(store, os.getpid())


@cache
def _start_watching(store: Store, _process_id: int) -> None:
    def watch() -> None:
        while True:
            try:
                store.check_for_loss()
            except StoreUnavailable:
                pass  # whatever needs the database reports that
            except Exception:
                log.exception("the check for a restore failed")
            time.sleep(_WATCH_EVERY_S)

    threading.Thread(target=watch, name="watch for losses", daemon=True).start()

"""Liveness and readiness, for a supervisor or a load balancer. Neither needs a token."""

import structlog
from flask import Blueprint, current_app

from console.store import schema
from console.store.keyring import WrongKey
from console.store.store import StoreUnavailable

blueprint = Blueprint("health", __name__)
_log = structlog.get_logger()


@blueprint.get("/healthz")
def liveness() -> dict[str, str]:
    """Asks nothing of the database, which restarting this process would not bring back."""
    return {"status": "ok"}


@blueprint.get("/readyz")
def readiness() -> tuple[dict[str, str], int]:
    try:
        schema.check(current_app.extensions["runtime"].store)
    except (StoreUnavailable, schema.SchemaMismatch, WrongKey) as error:
        _log.error("not ready", cause=str(error))  # it may name hosts, so only the log has it
        lost = isinstance(error, StoreUnavailable)
        return {"status": "database_unavailable" if lost else "database_mismatch"}, 503
    return {"status": "ok"}, 200

"""One operation of each common story. Each really went through the worker and the sandbox."""

import uuid

from structlog.testing import capture_logs

from tests.support.world import World

_CUSTOMER = "u-sample-0000001"


def sow(database):
    """Gives each story's operation, by the story's name."""
    world = World(f"sqlite:///{database}")
    world.sandbox.settings.withdrawals_per_hour = None
    try:
        with capture_logs():
            stories = dict(_stories(world))
        return {name: world.get(operation) for name, operation in stories.items()}
    finally:
        world.close()


def _stories(world):
    def new(kind="withdrawal"):
        return {"kind": kind, "external_id": f"{kind[:3]}_{uuid.uuid4()}", "customer": _CUSTOMER}

    def first_seen_as(status, kind="withdrawal", **outcome):
        fields = new(kind)
        world.sandbox.set_outcome(status, kind=kind, external_id=fields["external_id"], **outcome)
        return world.paid(**fields)

    yield "paid", world.paid(**new())
    yield "deposit paid", first_seen_as("pending", "deposit", settle_after_s=1)
    retried = world.submit(**new())
    world.sandbox.fail("server_error", external_id=retried.external_id)
    world.pass_time(10)
    yield "paid when sent again", retried
    yield "refused", world.refused(**new(), code="player_blocked")
    yield "unknown", world.unknown(**new())
    yield "under review", world.under_review(**new())
    yield "overdue", first_seen_as("pending")
    yield "conflict", first_seen_as("completed", amount_minor=1)

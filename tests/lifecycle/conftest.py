from dataclasses import replace

import pytest


@pytest.fixture
def stating(world):
    """Let the gateway state other guarantees than its profile does."""

    def state(**guarantees):
        stated = replace(world.rules.guarantees, **guarantees)
        world.rules = world.gateway.rules = replace(world.rules, guarantees=stated)

    return state

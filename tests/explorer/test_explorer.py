"""A small bound for every class of gateway, and a deeper one into each theme."""

import pytest

from console.domain.states import Kind
from tests.explorer.gateways import CLASSES
from tests.explorer.search import explore


def promises_hold(*case):
    found = explore(*case)
    assert found.failure is None, found.failure
    return {f"{state} by {closed_by}" for state, closed_by in found.endings if closed_by}


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("gateway", CLASSES)
def test_any_one_fault_or_action(gateway, kind):
    assert promises_hold(gateway, kind, "everything", 1) >= {
        "succeeded by gateway",
        "returned by gateway",
        "cancelled by never_sent",
    }


@pytest.mark.parametrize("gateway", ["safe", "look_first", "never", "repairs"])
def test_doubt(gateway):
    assert "cancelled by absence" in promises_hold(gateway, Kind.WITHDRAWAL, "doubt", 3)


def test_twins():
    assert "succeeded by record" in promises_hold("safe", Kind.WITHDRAWAL, "twins", 4)


@pytest.mark.parametrize("kind", Kind)
def test_amounts(kind):
    assert "succeeded by record" in promises_hold("never", kind, "amounts", 6)


def test_restores():
    assert "refused by refusal" in promises_hold("never", Kind.WITHDRAWAL, "restores", 4)

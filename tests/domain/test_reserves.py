"""Whatever outcomes follow one another, a platform that drops repeats ends with the right books."""

from itertools import product

import pytest

from console.domain.reserves import LEDGER_CORRECTION, Reserve, entries_for
from console.domain.states import GATEWAY_OUTCOMES, Kind, State

HISTORIES = [
    history
    for length in range(1, 5)
    for history in product(sorted(GATEWAY_OUTCOMES), repeat=length)
]


def events_heard(kind, history):
    """(type, state, reserve) of each event that survives the dropping of repeats."""
    reserve = Reserve.HELD if kind is Kind.WITHDRAWAL else Reserve.NONE
    previous, corrected, seen = None, False, set()
    for outcome in history:
        entries = entries_for(kind, reserve, outcome, previous=previous, corrected=corrected)
        if f"operation.{outcome}" not in seen:
            seen.add(f"operation.{outcome}")
            yield f"operation.{outcome}", outcome, reserve
        for entry in entries:
            assert entry.event == LEDGER_CORRECTION or entry.event not in seen
            seen.add(entry.event)
            reserve, corrected = entry.reserve, corrected or entry.event == LEDGER_CORRECTION
            yield entry.event, outcome, reserve
        previous = outcome


def test_a_withdrawals_money_is_kept_exactly_when_it_ends_succeeded():
    for history in HISTORIES:
        heard = list(events_heard(Kind.WITHDRAWAL, history))
        *_, last = (reserve for event, _, reserve in heard if not event.startswith("operation."))
        assert (last is Reserve.CAPTURED) == (history[-1] is State.SUCCEEDED), history
        ordinary = [event for event, *_ in heard if event.startswith("reserve.")]
        assert ordinary in (
            ["reserve.released"],
            ["reserve.captured"],
            ["reserve.captured", "reserve.refunded"],
        ), history


def test_a_deposit_is_credited_exactly_when_it_ends_succeeded():
    for history in HISTORIES:
        credited = False
        for event, state, _ in events_heard(Kind.DEPOSIT, history):
            if event in ("operation.succeeded", "operation.returned", LEDGER_CORRECTION):
                credited = state is State.SUCCEEDED
        assert credited == (history[-1] is State.SUCCEEDED), history


@pytest.mark.parametrize("outcome", [State.CANCELLED, State.FAILED, State.RETURNED])
def test_an_unfunded_reissue_gives_nothing_back(outcome):
    assert not entries_for(Kind.WITHDRAWAL, Reserve.NONE, outcome, previous=None, corrected=False)

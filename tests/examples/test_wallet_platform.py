"""The example platform, against the real API and the sandbox."""

import random
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime

import httpx
import pytest
from sqlalchemy import select

from console.application import create_app
from console.domain.actors import SYSTEM
from console.domain.states import Action
from console.operations.restore import mark_restored
from console.sandbox import faults
from console.store.tables.operations import OperationRow
from console.web.server import serving
from examples.wallet_platform import Platform
from tests.support.api import new_token
from tests.support.steps import resume_after_restore as resume
from tests.support.world import Clock

CUSTOMER = "u-1001"

on_both_gateways = pytest.mark.parametrize("world", ["dracma", "token"], indirect=True)


@pytest.fixture
def world(make_world, request):
    return make_world(getattr(request, "param", "dracma"), clock=Clock(datetime.now(UTC)))


@pytest.fixture
def platform(world):
    with ExitStack() as stack:
        port = stack.enter_context(serving(create_app(world.runtime), "127.0.0.1", 0))
        headers = {"Authorization": f"Bearer {new_token(world)}"}
        console = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False
        )
        made = Platform(stack.enter_context(console), world.rules.key_id, ":memory:", world.profile)
        stack.callback(made.db.close)
        made.credit(CUSTOMER, 50000)
        yield made


def pay(world, platform, kind="withdrawal", amount=10000, **how):
    external_id = platform.pay(kind, CUSTOMER, amount, **how)
    (operation,) = world.rows(select(OperationRow).where(OperationRow.external_id == external_id))
    return operation


def wallet(world, platform):
    """Available and held, once everybody has done what there is to do."""
    for _ in range(2):
        world.work()
        platform.catch_up()
    return tuple(platform.wallet(CUSTOMER).values())


@contextmanager
def forgotten_by_a_restore(world):
    live = closing(sqlite3.connect(world.store.engine.url.database))
    with live as database, closing(sqlite3.connect(":memory:")) as backup:
        database.backup(backup)
        yield
        backup.backup(database)
    world.clock.advance(1)
    mark_restored(world.runtime, SYSTEM)


def gateway_says(world, operation, status):
    world.sandbox.set_status(str(operation.kind), operation.external_id, status)
    return world.check(operation)


def refused_and_reissued(world, platform):
    world.sandbox.fail(faults.error("insufficient_operation_balance"))
    operation = pay(world, platform)
    assert wallet(world, platform) == (50000, 0)
    return world.get(world.act_and_approve(Action.REISSUE, operation).successor_id)


@on_both_gateways
def test_a_withdrawal_and_a_deposit_move_the_wallet_and_so_do_their_returns(world, platform):
    withdrawal, deposit = pay(world, platform), pay(world, platform, "deposit", 700)
    assert platform.wallet(CUSTOMER) == {"available": 40000, "held": 10000}
    assert wallet(world, platform) == (40000, 0)
    gateway_says(world, deposit, "paid")
    assert wallet(world, platform) == (40700, 0)
    gateway_says(world, withdrawal, "returned")
    gateway_says(world, deposit, "refunded")
    assert wallet(world, platform) == (50000, 0)


def test_a_hand_over_stays_held_until_it_is_retried(world, platform):
    operation = pay(world, platform, hand_over=True)
    assert wallet(world, platform) == (40000, 10000)
    world.act(Action.RETRY, operation)
    assert (wallet(world, platform), world.payments(operation)) == ((40000, 0), 1)


def test_a_reissue_is_funded_once(world, platform):
    successor = refused_and_reissued(world, platform)
    assert (wallet(world, platform), world.payments(successor)) == ((40000, 0), 1)


def test_a_reissue_is_declined_if_the_money_was_spent_meanwhile(world, platform):
    successor = refused_and_reissued(world, platform)
    pay(world, platform, amount=45000)
    assert (wallet(world, platform), world.payments(successor)) == ((5000, 0), 0)
    assert world.get(successor).state == "cancelled"


def test_the_hold_for_a_reissue_that_was_cancelled_first_is_undone(world, platform):
    successor = world.act_and_approve(Action.CANCEL, refused_and_reissued(world, platform))
    assert (wallet(world, platform), world.payments(successor)) == ((50000, 0), 0)


def test_every_correction_is_applied(world, platform):
    operation = pay(world, platform)
    world.work()
    for status, outcome, available in [("failed", "failed", 50000), ("paid", "succeeded", 40000)]:
        assert gateway_says(world, operation, status).state == "conflict"
        world.act_and_approve(
            Action.RECORD_OUTCOME, operation, outcome=outcome, evidence="Ticket 1"
        )
        assert wallet(world, platform) == (available, 0)
    assert world.money_events(operation).count("ledger.correction") == 2


def test_after_a_restore_it_reconfirms_hands_over_and_applies_nothing_twice(world, platform):
    pay(world, platform, amount=1)
    world.work()
    waiting, paid_since = pay(world, platform, amount=20, hand_over=True), pay(world, platform)
    with forgotten_by_a_restore(world):
        assert wallet(world, platform) == (39979, 20)
        forgotten = pay(world, platform, amount=300)
        world.work()
    assert world.get(waiting).reserve_unconfirmed

    assert wallet(world, platform) == (39679, 20)
    assert not world.get(waiting).reserve_unconfirmed
    assert [world.payments(each) for each in (waiting, paid_since, forgotten)] == [0, 1, 1]


@pytest.mark.parametrize("is_known_paid", [True, False])
def test_a_reissue_that_a_restore_forgot_is_funded_and_paid_once(world, platform, is_known_paid):
    first = pay(world, platform, amount=30000)  # the wallet could not hold it twice
    world.sandbox.fail(faults.error("insufficient_operation_balance"))
    wallet(world, platform)
    with forgotten_by_a_restore(world):
        forgotten = world.get(world.act_and_approve(Action.REISSUE, first).successor_id)
        platform.catch_up()
        world.work()
        if is_known_paid:
            platform.catch_up()
    wallet(world, platform)
    resume(world)
    again = world.get(world.act_and_approve(Action.REISSUE, first).successor_id)
    platform.catch_up()
    assert platform.wallet(CUSTOMER)["available"] == 20000
    assert wallet(world, platform) == (20000, 0)
    assert (again.external_id, world.payments(again)) == (forgotten.external_id, 1)
    assert world.get(again).state == "succeeded"


def test_a_paid_withdrawal_that_a_restore_forgot_is_still_refunded(world, platform):
    with forgotten_by_a_restore(world):
        forgotten = pay(world, platform)
        assert wallet(world, platform) == (40000, 0)
    world.sandbox.set_status("withdrawal", forgotten.external_id, "returned")
    resume(world)
    assert wallet(world, platform) == (50000, 0)


def test_a_deposit_that_was_paid_short_is_credited_with_what_was_paid(world, platform):
    deposit = pay(world, platform, "deposit", 30000)
    world.work()
    world.sandbox.set_status("deposit", deposit.external_id, "paid", paid_amount=3000)
    world.check(deposit)
    world.act_and_approve(Action.RECORD_OUTCOME, deposit, outcome="succeeded", evidence="Ticket 7")
    assert wallet(world, platform) == (53000, 0)


def part_returned(world, operation, amount):
    world.sandbox.return_part(str(operation.kind), operation.external_id, amount)
    return world.check(operation)


@on_both_gateways
def test_a_withdrawal_paid_short_costs_what_was_paid_and_parts_come_back(world, platform):
    world.sandbox.set_outcome("pending")
    operation = pay(world, platform, amount=7770)
    world.work()
    paid = "completed" if world.profile == "token" else "paid"
    world.sandbox.set_status("withdrawal", operation.external_id, paid, paid_amount=7000)
    world.check(operation)
    assert wallet(world, platform) == (42230, 7770)
    world.act_and_approve(Action.RECORD_OUTCOME, operation, outcome="succeeded", evidence="Ticket")
    assert wallet(world, platform) == (43000, 0)
    for amount, available in [(1000, 44000), (500, 44500), (5500, 50000)]:
        part_returned(world, operation, amount)
        assert wallet(world, platform) == (available, 0)
        assert world.sandbox.ledger.net(operation.external_id) == 50000 - available


@pytest.mark.parametrize("seed", range(3))
def test_events_may_come_twice_and_in_any_order(world, platform, seed):
    withdrawal, deposit = pay(world, platform), pay(world, platform, "deposit", 700)
    world.work()
    gateway_says(world, deposit, "paid")
    for operation, amount in [(withdrawal, 3000), (deposit, 200), (withdrawal, 40)]:
        part_returned(world, operation, amount)
    events = platform.console.get("/api/v1/events").json()["data"] * 2
    random.Random(seed).shuffle(events)
    for event in events:
        platform.apply(event)
    assert platform.wallet(CUSTOMER) == {"available": 50000 - 6960 + 500, "held": 0}


def test_a_return_counts_though_the_clock_was_put_back_since_the_payment(world, platform):
    world.clock.advance(60)
    operation = pay(world, platform)
    assert wallet(world, platform) == (40000, 0)
    world.clock.advance(-60)
    part_returned(world, operation, 3000)
    assert wallet(world, platform) == (43000, 0)


def test_after_a_restore_old_events_undo_nothing_and_new_ones_count(world, platform):
    operation = pay(world, platform)
    wallet(world, platform)
    with forgotten_by_a_restore(world):
        for amount in (1000, 2000):
            part_returned(world, operation, amount)
        assert wallet(world, platform) == (43000, 0)
    assert wallet(world, platform) == (43000, 0)
    resume(world)
    part_returned(world, operation, 500)  # its event has a lower sequence than the last one applied
    assert wallet(world, platform) == (43500, 0)


def test_one_that_a_restore_forgot_and_the_sweep_found_is_handed_over(world, platform):
    world.sandbox.set_outcome("under_review")
    with forgotten_by_a_restore(world):
        forgotten = pay(world, platform)
        assert wallet(world, platform) == (40000, 10000)
    resume(world)
    world.chore("sweep main withdrawal")
    (watched,) = world.rows(select(OperationRow))
    assert watched.origin == "watched"
    wallet(world, platform)
    gateway_says(world, watched, "failed")
    assert (wallet(world, platform), world.payments(forgotten)) == ((50000, 0), 0)

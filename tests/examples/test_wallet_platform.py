"""The example platform, against the real API and the sandbox."""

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


@pytest.fixture
def world(make_world):
    return make_world(clock=Clock(datetime.now(UTC)))


@pytest.fixture
def platform(world):
    with ExitStack() as stack:
        port = stack.enter_context(serving(create_app(world.runtime), "127.0.0.1", 0))
        headers = {"Authorization": f"Bearer {new_token(world)}"}
        console = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False
        )
        made = Platform(stack.enter_context(console), world.rules.key_id, ":memory:")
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
    mark_restored(world.runtime, SYSTEM)


def gateway_says(world, operation, status):
    world.sandbox.set_status(str(operation.kind), operation.external_id, status)
    return world.check(operation)


def refused_and_reissued(world, platform):
    world.sandbox.fail(faults.error("insufficient_operation_balance"))
    operation = pay(world, platform)
    assert wallet(world, platform) == (50000, 0)
    return world.get(world.act_and_approve(Action.REISSUE, operation).successor_id)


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


def test_a_reissue_that_a_restore_forgot_is_not_funded_again(world, platform):
    first = pay(world, platform)
    world.sandbox.fail(faults.error("insufficient_operation_balance"))
    wallet(world, platform)
    with forgotten_by_a_restore(world):
        forgotten = world.get(world.act_and_approve(Action.REISSUE, first).successor_id)
        wallet(world, platform)
    wallet(world, platform)
    resume(world)
    again = world.get(world.act_and_approve(Action.REISSUE, first).successor_id)
    assert wallet(world, platform) == (40000, 0)
    assert (world.payments(forgotten), world.payments(again)) == (1, 0)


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

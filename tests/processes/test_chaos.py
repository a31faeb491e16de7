"""Workers killed and frozen with a send in flight, at a gateway that also fails."""

import random
import signal
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from console.domain.causes import Cause
from console.sandbox import faults
from console.store.schema import sqlite_file
from console.store.tables.history import Attempt
from tests.support.processes import until

pytestmark = pytest.mark.usefixtures("both_engines")

KILLS = 3
FAULTS = (
    faults.lost_request(),
    faults.lost_reply(),
    faults.truncated(),
    faults.server_error(committed=True),
    faults.proxy_html(committed=True),
    faults.late_delivery(after_s=1),
)


class Trouble:
    """Fails some calls, and signals a chosen worker at the moment that a send arrives."""

    def __init__(self, share):
        self._random, self._share, self._victim = random.Random(1), share, None

    def __call__(self, call):
        if self._victim and call.request.method == "POST":
            process, number = self._victim
            process.send_signal(number)
            self._victim = None
        return self._random.choice(FAULTS) if self._random.random() < self._share else None

    def aim(self, process, number):
        self._victim = process, number

    def has_struck(self):
        return self._victim is None


def abandoned(installation):
    died = select(Attempt).where(Attempt.cause == Cause.WORKER_DIED, Attempt.purpose == "send")
    return installation.rows(died)


def test_workers_killed_again_and_again_lose_and_double_nothing(installation):
    trouble, paid, unpaid = Trouble(share=0.25), [], []
    installation.sandbox.pick_faults(trouble)
    installation.configure(max_in_flight=4)

    for _ in range(KILLS):
        unpaid.append(installation.new_external_id())
        installation.sandbox.set_outcome("failed", external_id=unpaid[-1])
        installation.submit(unpaid[-1])
        paid += [installation.submit().external_id for _ in range(7)]
        worker = installation.payops("worker")
        trouble.aim(worker, signal.SIGKILL)
        assert worker.ended() == -signal.SIGKILL
    installation.payops("worker")

    until(installation.all_closed)
    installation.judge(paid, unpaid)
    assert len(abandoned(installation)) >= KILLS


def holds_sqlites_lock(store):
    if not store.is_sqlite:
        return False
    with closing(sqlite3.connect(sqlite_file(store), timeout=1)) as connection:
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def test_a_worker_frozen_past_its_lease_changes_nothing_when_it_wakes(installation):
    trouble, paid = Trouble(share=0), []
    installation.sandbox.pick_faults(trouble)
    frozen = installation.payops("worker")
    while True:
        trouble.aim(frozen, signal.SIGSTOP)
        paid.append(installation.submit().external_id)
        until(trouble.has_struck)
        # Nobody can take SQLite's lock from a frozen process, so that would only stop them all.
        if not holds_sqlites_lock(installation.runtime.store):
            break
        frozen.send_signal(signal.SIGCONT)
        until(installation.all_closed)

    installation.payops("worker")
    until(installation.all_closed)
    assert abandoned(installation)
    sends = len(installation.sandbox.requests("create"))
    frozen.send_signal(signal.SIGCONT)

    until(lambda: installation.rows(select(Attempt).where(Attempt.late)))
    frozen.terminate()
    assert frozen.ended() == 0
    installation.judge(paid)
    assert len(installation.sandbox.requests("create")) == sends

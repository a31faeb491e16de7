"""Makes the sample databases beside it. It runs on the release with schema 0002, not on this code:

mkdir /tmp/old && git archive 126a2ff | tar -x -C /tmp/old
PYTHONPATH=/tmp/old python tests/store/released/fill.py tests/store/released

For each sample it writes what `payops db backup` wrote, and a JSON file with the time, the API's
answers and the sandbox's objects. An operation's external_id names its story.
"""

import json
import lzma
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import select

from console.domain.actors import SYSTEM
from console.domain.states import Kind
from console.operations import actions, intake, notes, pauses, reserves, retention
from console.operations.bulk import preview, runs
from console.operations.handover import Sent
from console.sandbox import faults
from console.store import schema
from console.store.store import Store
from console.store.tables.operations import Operation
from tests.support.api import api_client
from tests.support.commands import run_in, succeeds
from tests.support.steps import call, claim_one, commit, wait_out_quiet_period
from tests.support.world import PLATFORM, SECRET_KEY, World

LARGE = 5_000_000  # takes a second approver


class Stories:
    def __init__(self, world):
        self.world, self.sandbox = world, world.sandbox

    def submit(self, name, amount=10000, **more):
        kind = "deposit" if name.startswith("dep_") else "withdrawal"
        return self.world.submit(amount, kind, external_id=name, **more)

    def sent(self, name, status=None, amount=10000, **outcome):
        operation = self.submit(name, amount)
        if status:
            self.sandbox.set_outcome(status, kind=operation.kind, external_id=name, **outcome)
        self.world.work()
        return operation

    def handed_over(self, name, amount=10000):
        sent = Sent(name.ljust(16, "_"), self.world.rules.key_id, self.world.clock(), ())
        operation = self.submit(name, amount, sent=sent)
        self.world.work()
        return operation

    def refused(self, name):
        self.sandbox.fail(faults.error("insufficient_operation_balance"), external_id=name)
        return self.sent(name)

    def becomes(self, operation, status, **more):
        self.sandbox.set_status(operation.kind, operation.external_id, status, **more)
        return self.world.check(operation)

    def paid_short(self, name, amount=10000):
        status = "paid" if name.startswith("dep_") else "completed"
        return self.sent(name, status, amount, paid_amount=7000)

    def ask(self, operation, outcome):
        evidence = "Sample ticket 7"
        return self.world.act("record_outcome", operation, outcome=outcome, evidence=evidence)

    def record(self, operation, outcome):
        self.world.approve(self.ask(operation, outcome).approval_id)
        self.world.work()
        assert self.world.get(operation).state == outcome
        return operation

    def reissued(self, operation):
        return self.world.get(self.world.act_and_approve("reissue", operation).successor_id)

    def bulk_cancel(self, *names):
        support, ids = self.world.person("support"), [self.handed_over(n).id for n in names]
        run = preview.preview(self.world.runtime, support, "cancel", ids)
        runs.start(self.world.runtime, support, run.id, reason="A sample outage.")

    def in_flight(self, errand, *, arrives):
        claim = claim_one(self.world)
        assert claim.errand == errand
        if arrives:
            call(self.world, claim)

    def with_body(self, body):
        text = json.dumps(body).encode()
        payment = self.world.gateway.read_payment(Kind.WITHDRAWAL, text)
        submission = intake.Submission(self.world.gateway, Kind.WITHDRAWAL, payment, text)
        return intake.submit(self.world.runtime, submission, PLATFORM).operation


def long_ago(tell, world):
    tell.sent("wdr_erased")
    world.clock.advance(40 * 86400)
    assert retention.erase(world.runtime, SYSTEM, 30, dry_run=False).erased == 1
    tell.sent("wdr_paid")
    world.act_and_approve("cancel", tell.handed_over("wdr_cancelled_as_absent"))
    by_record = tell.handed_over("wdr_recorded_failed")
    waiting = tell.handed_over("wdr_outcome_approved")
    wait_out_quiet_period(world)
    tell.record(by_record, "failed")
    return waiting


def closed(tell, world):
    tell.sent("dep_paid", "paid")
    tell.sent("wdr_failed", "failed")
    tell.refused("wdr_refused")
    world.act_and_approve("cancel", tell.sent("wdr_cancelled_at_gateway", "under_review"))
    world.act_and_approve("cancel", tell.submit("wdr_cancelled_unsent"))
    tell.becomes(tell.sent("wdr_returned"), "returned")
    tell.becomes(tell.sent("dep_returned", "paid"), "refunded")
    tell.record(tell.becomes(tell.sent("wdr_corrected"), "failed"), "failed")
    successor = tell.reissued(tell.refused("wdr_reissued"))
    reserves.answer(world.runtime, successor.id, reserved=True, by=PLATFORM)
    world.work()


def amounts(tell, world):
    for kind in ("wdr", "dep"):
        tell.record(tell.paid_short(f"{kind}_short_recorded"), "succeeded")
        tell.paid_short(f"{kind}_short_in_conflict")
        tell.ask(tell.paid_short(f"{kind}_short_asked"), "succeeded")
        recorded = tell.record(tell.paid_short(f"{kind}_short_then_returned"), "succeeded")
        tell.becomes(recorded, "returned")
    # This release reads no amount returned, so it takes the status to mean all of it.
    operation = tell.sent("wdr_part_returned")
    tell.sandbox._books.find("withdrawal", "wdr_part_returned")[0].order.body.update(
        refunded_amount={"value": 2500, "currency": "BRL"}
    )
    tell.becomes(operation, "returned")


def other_payments(tell, world):
    sandbox = tell.sandbox
    twins = tell.sent("wdr_twins", "pending")
    sandbox.plant("withdrawal", "wdr_twins", body=world.body("wdr_twins", 10000))
    world.check(twins)

    name = "wdr_twin_forgotten"
    forgetful = tell.sent(name, "failed", amount_minor=9000)
    sandbox.plant("withdrawal", name, body=world.body(name, 10000))
    world.check(forgetful)
    found = sandbox._books._by_external_id["withdrawal", name]
    paid = found.pop()  # look-ups lag, and show only the first
    world.check(forgetful)
    tell.record(world.check(forgetful), "failed")
    found.append(paid)

    stranger = {"customer": "u-stranger", "cpf": "52998224725"}
    name = "wdr_duplicate_of_another"
    sandbox.plant("withdrawal", name, body=world.body(name, 4400, **stranger))
    tell.sent(name)
    name = "dep_strangers_adopted"
    sandbox.plant("deposit", name, body=world.body(name, 10000, "deposit", **stranger))
    tell.sent(name)

    for name, status in (("wdr_phone_paid", "completed"), ("wdr_phone_pending", "pending")):
        body = json.loads(world.body(name, 10000))
        body["destination"] = {"pix": {"key_type": "phone", "key": "11987654321"}}
        sandbox.set_outcome(status, external_id=name, pix_key="+5511987654321")
        tell.with_body(body)
        world.work()

    sandbox.plant("withdrawal", "wdr_watched", "under_review", amount_minor=10000)
    sandbox.plant("deposit", "dep_watched", "under_review", amount_minor=10000)
    for kind in Kind:
        world.chore(f"sweep main {kind}")
    tell.becomes(*world.rows(select(Operation).filter_by(external_id="dep_watched")), "paid")


def requests(tell, world):
    support = world.person("support")
    tell.sent("dep_pending", "pending")
    unknown = tell.handed_over("wdr_unknown")
    notes.add_note(world.runtime, support, unknown.id, text="The customer rang twice.")
    notes.take(world.runtime, support, unknown.id, from_id=None)
    tell.reissued(tell.refused("wdr_reissue_unfunded"))
    world.act("cancel", tell.sent("wdr_cancel_asked", "under_review"))
    world.act("reissue", tell.refused("wdr_reissue_asked"), changes={"name": "Nome Corrigido"})
    large = tell.sent("wdr_half_approved", "under_review", LARGE)
    world.approve(world.act("cancel", large).approval_id)
    assert world.get(large).open_approval_id
    tell.bulk_cancel("wdr_bulk_first", "wdr_bulk_second")
    world.act_and_approve("cancel", tell.handed_over("wdr_cancel_in_doubt"))
    world.work()


def in_flight(tell, world):
    retried = tell.handed_over("wdr_precheck_in_flight")
    looked_up = tell.sent("wdr_look_in_flight", "pending")
    cancelled = tell.sent("wdr_cancel_in_flight", "under_review")
    for name, arrives in (("wdr_send_arrived", True), ("wdr_send_lost", False)):
        tell.submit(name)
        tell.in_flight("send", arrives=arrives)
    world.act("retry", retried)
    tell.in_flight("clear", arrives=True)
    world.act_and_approve("cancel", cancelled)
    tell.in_flight("cancel", arrives=True)
    tell.sandbox.set_status("withdrawal", looked_up.external_id, "completed")
    actions.check_now(world.runtime, world.person("support"), looked_up.id)
    tell.in_flight("look", arrives=True)
    tell.sandbox.fail(faults.server_error(committed=True), external_id="wdr_paid_behind_500")
    tell.submit("wdr_paid_behind_500")
    commit(world, call(world, claim_one(world)))


def in_reais(world):
    tell = Stories(world)
    waiting = long_ago(tell, world)
    for stories in (closed, amounts, other_payments, requests, in_flight):
        stories(tell, world)
    world.approve(tell.ask(waiting, "failed").approval_id)
    support = world.person("support")
    pauses.pause(world.runtime, support, gateway="main", kind="deposit", reason="A sample pause.")
    tell.submit("dep_paused")
    tell.submit("wdr_due")


def in_yen(world):
    """This release keeps 100 yen as 10000."""
    tell = Stories(world)
    tell.sent("wdr_erased")
    world.clock.advance(40 * 86400)
    retention.erase(world.runtime, SYSTEM, 30, dry_run=False)
    tell.sent("wdr_paid")
    tell.becomes(tell.sent("wdr_returned"), "returned")
    tell.record(tell.paid_short("dep_short_recorded"), "succeeded")
    tell.sent("dep_pending", "pending")
    large = tell.sent("wdr_half_approved", "under_review", LARGE)
    world.approve(world.act("cancel", large).approval_id)
    tell.bulk_cancel("wdr_bulk_first", "wdr_bulk_second")
    tell.submit("wdr_due")


def at_the_gateway(world):
    return [
        {
            "kind": each.order.kind,
            "body": json.dumps(each.order.body, default=float),
            "object": {name: getattr(each, name) for name in KEPT},
        }
        for each in world.sandbox._books.by_id.values()
    ]


KEPT = ("id", "status", "version", "amount_minor", "paid_amount", "pix_key", "end_to_end_id")


def fill(url, stories, folder):
    """Leaves the world open. Returns it, with what the test needs to know."""
    with closing(Store(url, [SECRET_KEY])) as store:
        schema.upgrade(store)
    Path(folder, "yen.toml").write_text('extends = "token"\ncurrency = "JPY"')
    yen = {"profile": "token", "gateway": {"profile": f"{folder}/yen.toml"}}
    world = World(url, **yen if stories is in_yen else {})
    stories(world)
    api = api_client(world)
    return world, {
        "now": world.clock().isoformat(),
        "operations": api.get("/api/v1/operations?limit=1000").json["data"],
        "events": api.get("/api/v1/events?limit=1000").json["data"],
        "gateway": at_the_gateway(world),
    }


if __name__ == "__main__":
    for name, stories in (("reais", in_reais), ("yen", in_yen)):
        with tempfile.TemporaryDirectory() as folder:
            world, known = fill(f"sqlite:///{folder}/payops.db", stories, folder)
            with closing(world):
                succeeds(run_in(world, "db", "backup", f"{folder}/backup.db"))
            backup = Path(folder, "backup.db").read_bytes()
        Path(sys.argv[1], f"{name}.db.xz").write_bytes(lzma.compress(backup))
        Path(sys.argv[1], f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(known).encode()))

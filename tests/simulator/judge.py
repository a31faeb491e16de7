"""The promises, checked after every step against the sandbox, the wallets and the record."""

import json

from console.domain.states import Task
from console.sandbox.payments import RETURNED, UNPAID
from tests.simulator.tally import ensure

_GIVEN_BACK = ("refused", "failed", "cancelled", "returned")


class Judge:
    def __init__(self, world):
        self._world = world
        self._first_sends = {}  # by kind and external_id: when, and what
        self._key_owners = {}
        self._entries_seen = 0

    def claimed(self, claims):
        """A call already in flight may finish after a cancel is asked for; no new one may start."""
        for claim in claims:
            if claim.task is Task.SEND:
                is_free = claim.operation_id not in self._world.record.stopped
                ensure(is_free, "sent after a cancel was asked for", claim.calls[0].external_id)

    def leaving(self, request, lease_until):
        """A worker is putting this request on the wire."""
        world, path = self._world, request.url.path
        if request.method != "POST" or path.endswith(("/auth", "/cancel")):
            return
        kind = "withdrawal" if path.endswith("withdrawals") else "deposit"
        external_id = json.loads(request.content)["external_id"]
        order = world.platform.orders[kind, external_id]
        ensure(world.agenda.now < lease_until, "sent past its lease", external_id)
        ensure(kind == "deposit" or order.reserve == "held", "sent unfunded", external_id)
        if first := self._first_sends.get((kind, external_id)):
            arrives_by_s = world.agenda.elapsed_s + world.gateway.rules.quiet_period_s
            forgotten_s = first[0] + world.sandbox.settings.key_retention_s
            # The lease: a send that was claimed in time may leave a moment later.
            is_remembered = arrives_by_s <= forgotten_s + world.gateway.rules.lease_s
            ensure(is_remembered, "sent past the key's life", external_id)

    def arrived(self, call):
        """This request has reached the sandbox's log."""
        if call.action not in ("create", "cancel"):
            return
        world, request, name = self._world, call.request, (call.kind, call.external_id)
        owner = self._key_owners.setdefault(request.key, (call.action, name))
        ensure(owner == (call.action, name), "two requests share a key", request.key)
        if call.action == "cancel":
            is_granted = world.record.is_granted("cancel", world.platform.orders[name])
            ensure(is_granted, "cancelled at the gateway without approval", call.external_id)
        else:
            sent = (request.key, request.target, request.body)
            _, first = self._first_sends.setdefault(name, (world.agenda.elapsed_s, sent))
            ensure(sent == first, "sent with a second key or body", call.external_id)

    def reissued(self, order):
        is_granted = self._world.record.is_granted("reissue", order)
        ensure(is_granted, "reissued without approval", order.external_id)
        ensure(order.chain[-1] is order, "reissued twice", order.external_id)

    def told(self, order, event):
        """The platform is about to act on this event."""
        about, record = f"{event.type} for {order.external_id}", self._world.record
        ledger, name = self._world.sandbox.ledger, (order.external_id, order.kind)
        what = event.type.partition(".")[2]
        # The gateway never goes back on an outcome, and people record only true ones.
        ensure(what != "correction", "the books needed correcting", about)
        if what in ("captured", "succeeded"):
            ensure(ledger.payments(*name), "taken for paid, but never paid", about)
        elif what in ("refunded", "returned"):
            ensure(ledger.returns(*name), "refunded, but never returned", about)
        elif what in ("released", "refused", "failed", "cancelled"):
            ensure(not ledger.payments(*name), "both paid and released", about)
            ensure(not self._may_pay(order), "released while the gateway may still pay", about)
        if event.type.startswith("reserve."):
            ensure(order.id, "a reserve event before the hand-over", about)
        elif event.closed_by == "record":
            ensure(record.is_granted("record_outcome", order), "recorded without approval", about)
        elif what == "cancelled":
            ensure(record.is_granted("cancel", order), "cancelled without approval", about)

    def _may_pay(self, order):
        found = self._world.sandbox.objects(order.kind, order.external_id)
        return any(each["status"] not in UNPAID | RETURNED for each in found)

    def read_ledger(self):
        world = self._world
        ledger = world.sandbox.ledger
        for entry in ledger.entries[self._entries_seen :]:
            about = entry.external_id
            world.say("ledger", entry.type, about, "on the", entry.account, "account")
            if entry.type != "payment":
                continue
            order = world.platform.orders[entry.kind, about]
            ensure(ledger.payments(about, entry.kind) == 1, "paid twice", about)
            out = sum(self.net_payments(link) for link in order.chain)
            ensure(out <= 1, "a chain was paid twice", " ".join(o.external_id for o in order.chain))
            ensure(entry.amount_minor == order.amount_minor, "another amount was paid", about)
            ensure(order.state not in _GIVEN_BACK, "both paid and released", about)
            ensure(entry.kind == "deposit" or order.reserve == "held", "paid unfunded", about)
        self._entries_seen = len(ledger.entries)

    def net_payments(self, order):
        ledger, name = self._world.sandbox.ledger, (order.external_id, order.kind)
        return ledger.payments(*name) - ledger.returns(*name)

"""A platform that gives operations to the console, follows its feed and answers on reserves."""

from contextlib import contextmanager

from sqlalchemy import bindparam, select

from console.domain.refusals import Refused
from console.domain.states import Kind
from console.lifecycle.inputs import EarlierAttempt, Sent
from console.operations import intake, reserves
from console.store.store import StoreUnavailable
from console.store.tables.history import Event
from console.store.tables.operations import OperationRow
from tests.simulator.process import Process
from tests.simulator.tally import ensure
from tests.simulator.wallets import Order, Wallets
from tests.support.world import PLATFORM, sample_body

_FEED = (
    select(
        Event.sequence,
        Event.type,
        OperationRow.id,
        OperationRow.kind,
        OperationRow.external_id,
        OperationRow.predecessor_id,
        OperationRow.closed_by,
    )
    .join(OperationRow, OperationRow.id == Event.operation_id)
    .where(Event.sequence > bindparam("after"))
    .order_by(Event.sequence)
)


class Platform:
    def __init__(self, world):
        self._world, self._random = world, world.random
        self.wallets = Wallets()
        self.orders = {}  # by kind and external_id
        self.by_id = {}
        self._sequence = 0

    def start(self, spells_s):
        """Orders come in bursts, one just as each spell begins, so that every spell meets sends."""
        times_s = [0, *spells_s]
        for burst, at_s in enumerate(times_s):
            numbers = range(burst, self._world.plan.operations, len(times_s))
            self._world.agenda.after(
                max(0, at_s + self._random.uniform(-100, 50)), self._take_orders, numbers
            )

    def _take_orders(self, numbers):
        world, random, ours = self._world, self._random, []
        for number in numbers:
            order = self._new_order(number)
            body = sample_body(
                world.plan.profile,
                order.kind,
                order.external_id,
                order.amount_minor,
                customer=order.customer,
            )
            if world.plan.hostile and len(order.external_id) > 16 and random.random() < 0.15:
                self._send_itself(order, body)
            else:
                ours.append((order, self._submission(order, body)))
        self._submit_all(ours)

    def _new_order(self, number):
        random = self._random
        kind = "deposit" if random.random() < 0.15 else "withdrawal"
        # Some ids are too short for a key, and some of those are shared by both kinds.
        external_id = f"{'dep' if kind == 'deposit' else 'wdr'}_sample_{number:08}"
        if random.random() < 0.1 and (kind, f"p{number // 16}.") not in self.orders:
            external_id = f"p{number // 16}."
        amount_minor = random.randint(100, 2_000_000 if random.random() < 0.2 else 50_000)
        order = self._add(Order(kind, external_id, f"u-{number // 2}", amount_minor, []))
        if kind == "withdrawal":
            self.wallets.hold(order)
        return order

    def _add(self, order):
        order.chain.append(order)
        self.orders[order.kind, order.external_id] = order
        return order

    def _submission(self, order, body, sent=None):
        gateway, kind = self._world.gateway, Kind(order.kind)
        return intake.Submission(gateway, kind, gateway.read_payment(kind, body), body, sent=sent)

    def _submit_all(self, pairs):
        world = self._world
        try:
            with world.store.write() as tx:
                taken = intake.take_in(tx, world.runtime, [pair[1] for pair in pairs], PLATFORM)
        except StoreUnavailable:
            world.agenda.after(1, self._submit_all, pairs)
            return
        for (order, submission), outcome in zip(pairs, taken, strict=True):
            self._know(order, outcome.operation.id)
            if world.unlucky(0.03):  # as if the reply had been lost
                world.agenda.after(self._random.uniform(0, 3600), self._submit, order, submission)

    def _submit(self, order, submission):
        try:
            taken = intake.submit(self._world.runtime, submission, PLATFORM)
        except StoreUnavailable:
            self._world.agenda.after(1, self._submit, order, submission)
            return
        ensure(order.id in (None, taken.operation.id), "taken in twice", order.external_id)
        self._world.tally.seen["repeated submission" if order.id else "hand-over"] += 1
        self._know(order, taken.operation.id)

    def _know(self, order, operation_id):
        order.id, self.by_id[operation_id] = operation_id, order

    def _send_itself(self, order, body):
        """Its own connector tries once, and hands the operation over, perhaps much later."""
        world, random, process = self._world, self._random, Process(self._world)
        request = world.gateway.create(Kind(order.kind), body, order.external_id)
        reply = process.run(process.client.call(request))
        process.kill()
        now = world.agenda.now
        attempts = [EarlierAttempt(now, reply)] if random.random() < 0.5 else []
        sent = Sent(order.external_id, world.gateway.rules.key_id, now, attempts)
        world.say("platform", "sent", order.external_id, "itself ->", reply.verdict)
        delay_s = random.uniform(0, random.choice([10, 0.35 * world.plan.storm_s]))
        world.agenda.after(delay_s, self._submit, order, self._submission(order, body, sent))

    def follow_feed(self):
        world = self._world
        with world.store.engine.connect() as connection:
            events = connection.execute(_FEED, {"after": self._sequence}).all()
        for event in events:
            self._sequence = event.sequence
            world.say("event", event.type, event.external_id)
            order = self.orders.get((event.kind, event.external_id)) or self._successor(event)
            if event.type.startswith("operation."):
                order.state = event.type.removeprefix("operation.")
            world.judge.told(order, event)
            self.wallets.apply(order, event.type)
            if event.type == "reserve.requested":
                for _ in range(self._random.choice([0, 1, 1, 1, 2])):
                    world.agenda.after(self._random.uniform(0, 900), self._answer, order)

    def _successor(self, event):
        earlier = self.by_id[event.predecessor_id]
        self._world.judge.reissued(earlier)
        order = Order(
            earlier.kind, event.external_id, earlier.customer, earlier.amount_minor, earlier.chain
        )
        self._know(order, event.id)
        return self._add(order)

    @contextmanager
    def holding(self, order):
        """Take the hold, if it has never been taken, and undo it unless the console accepts."""
        is_new = order.kind == "withdrawal" and order.reserve == "none"
        if is_new:
            self.wallets.hold(order)
        try:
            yield
        except Exception:
            if is_new:
                self.wallets.undo_hold(order)
            raise

    def _answer(self, order):
        world = self._world
        try:
            if order.reserve == "none" and self._random.random() < 0.25:
                reserves.answer(world.runtime, order.id, reserved=False, by=PLATFORM)
                world.record.declined(order)
                outcome = "reserve declined"
            else:
                with self.holding(order):
                    reserves.answer(world.runtime, order.id, reserved=True, by=PLATFORM)
                outcome = "reserve confirmed"
        except Refused:
            outcome = "reserve not wanted"
        except StoreUnavailable:
            world.agenda.after(1, self._answer, order)
            return
        world.tally.seen[outcome] += 1
        world.say("platform", outcome, order.external_id)

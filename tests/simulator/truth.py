"""What really became of each order's money, by the sandbox's ledger."""

import itertools
from collections import defaultdict

from console.sandbox.payments import MOVED, UNPAID


class Truth:
    def __init__(self, sandbox):
        self._sandbox = sandbox
        self.strangers, self.twins = set(), set()  # gateway ids of objects that nobody sent
        self.twinned = set()
        self.odd = set()  # orders whose objects differ from what was asked for
        self.shown_paid = set()  # gateway ids that this database has been shown as paid
        self._kept = defaultdict(list)  # by gateway id: paid less returned, after each entry
        self._entries_seen = 0

    def new_entries(self):
        entries = self._sandbox.ledger.entries[self._entries_seen :]
        self._entries_seen += len(entries)
        for entry in entries:
            kept = self._kept[entry.object_id]
            kept.append(kept[-1] - entry.amount_minor if kept else entry.amount_minor)
        return entries

    def objects(self, order):
        found = self._sandbox.objects(*order.name)
        return [each for each in found if each["id"] not in self.strangers]

    def knowable(self, order):
        """A look-up may hide either of two objects, so only one that was shown is binding."""
        found = self.objects(order)
        if order.name in self.twinned:
            return [each for each in found if each["id"] in self.shown_paid]
        return found

    def paid(self, objects):
        return sum(kept[0] for kept in self._histories(objects))

    def kept(self, objects):
        return sum(kept[-1] for kept in self._histories(objects))

    def ever_kept(self, order):
        """Every amount that a console which is merely behind could take to have stayed paid."""
        unseen = [0] if order.name in self.twinned else []
        histories = [unseen + kept for kept in self._histories(self.objects(order))]
        return set(map(sum, itertools.product(*histories)))

    def outcome(self, order):
        """What a statement would show, and how much was paid. None while that is undecided."""
        objects = self.objects(order)
        if may_pay(objects):
            return None
        if paid := self.paid(objects):
            return "succeeded" if self.kept(objects) else "returned", paid
        return "cancelled" if objects and objects[0]["status"] == "cancelled" else "failed", None

    def _histories(self, objects):
        return [self._kept[each["id"]] for each in objects if each["id"] in self._kept]


def may_pay(objects):
    return any(each["status"] not in UNPAID | MOVED for each in objects)

"""The classes of gateway, each doing the worst that its guarantees allow."""

from typing import NamedTuple

from console.domain.replies import Customer, GatewayObject, Reply, Verdict
from console.domain.rules import Absence, Find, Guarantees, Repeat, Rules
from console.domain.states import State

# Time passes in ticks. A request may arrive one tick late, and a look-up may lag until the next.
TICK_S = 1000
KEY_TICKS = 4
ASKED, SHORT, PART = 100, 70, 30
CUSTOMER, STRANGER = Customer(ref="ours"), Customer(ref="theirs")


class GatewayClass(NamedTuple):
    guarantees: Guarantees
    has_unique_ids: bool = False
    has_keys: bool = True
    has_versions: bool = True

    @property
    def rules(self):
        waits = dict.fromkeys(("backoff_first_s", "backoff_max_s", "poll_first_s", "poll_max_s"), 1)
        return Rules(
            key_id="key",
            timeout_s=1,
            max_attempts=2,
            quiet_period_s=2 * TICK_S,
            lookup_lag_s=TICK_S,
            key_retention_s=KEY_TICKS * TICK_S,
            guarantees=self.guarantees,
            known_statuses=frozenset(State),
            too_late_codes=frozenset({"too_late"}),
            **waits,
        )


CLASSES = {
    "safe": GatewayClass(Guarantees(Repeat.SAFE, tells_duplicates=True), has_unique_ids=True),
    # An error after the commit frees the key.
    "look_first": GatewayClass(Guarantees(Repeat.LOOK_FIRST)),
    "never": GatewayClass(Guarantees(Repeat.NEVER, Find.SCAN), has_keys=False, has_versions=False),
    # A duplicate looks like any refusal, and a request may arrive at any later time.
    "unprovable": GatewayClass(
        Guarantees(Repeat.SAFE, Find.PATH, Absence.UNPROVABLE), has_unique_ids=True
    ),
    # A request that got a 5xx may be finished at any later time.
    "repairs": GatewayClass(
        Guarantees(Repeat.SAFE, Find.SCAN, Absence.NOT_AFTER_SERVER_ERROR, tells_duplicates=True),
        has_versions=False,
    ),
    "unfindable": GatewayClass(
        Guarantees(Repeat.SAFE, Find.NONE, tells_duplicates=True), has_unique_ids=True
    ),
}


class View(NamedTuple):
    """A payment as the gateway shows it."""

    id: str
    link: int  # 0 for the first operation of the chain, 1 for its reissue
    status: str = "pending"
    paid: int | None = None
    returned: int = 0
    version: int = 1
    is_strangers: bool = False

    @property
    def kept(self):
        return (self.paid or 0) - self.returned

    @property
    def is_live(self):
        return self.status == "pending" or self.kept > 0

    def changed(self, **fields):
        return self._replace(version=self.version + 1, **fields)

    def as_object(self, gateway):
        return GatewayObject(
            id=self.id,
            external_id=f"payment{self.link}",
            status=self.status,
            state=State(self.status),
            amount_minor=ASKED,
            currency="BRL",
            raw=b"{}",
            paid_amount_minor=self.paid,
            returned_minor=self.returned or None,
            customer=STRANGER if self.is_strangers else CUSTOMER,
            version=self.version if gateway.has_versions else None,
        )


class Payment(NamedTuple):
    view: View
    is_from_our_send: bool = False
    before: View | None = None  # what a look-up may still show, until the next tick
    is_new: bool = True  # a look-up may miss it, until the next tick
    is_indexed: bool = True  # False if it was made after the search stalled

    def becoming(self, **fields):
        return self._replace(view=self.view.changed(**fields), before=self.view)


class Copy(NamedTuple):
    """A request that is still on its way."""

    link: int
    ticks_left: int | None  # None: for ever


class Answer(NamedTuple):
    """A reply, in a form that can be a dictionary's key."""

    verdict: Verdict
    status: int | None = None
    cause: str | None = None
    views: tuple[View, ...] = ()
    shows_control: bool = False

    def as_reply(self, gateway, call, dated):
        objects = tuple(view.as_object(gateway) for view in self.views)
        if self.shows_control:
            objects = (GatewayObject("other", "other", "paid", State.SUCCEEDED, 1, "BRL", b"{}"),)
        return Reply(
            self.verdict,
            doubtful=self.verdict is Verdict.INCONCLUSIVE and call.key is not None,
            cause=self.cause,
            status=self.status,
            objects=objects,
            complete=self.verdict is Verdict.LISTED,
            dated=dated if self.status else None,
        )


SILENCE = Answer(Verdict.INCONCLUSIVE, cause="timeout")
SERVER_ERROR = Answer(Verdict.INCONCLUSIVE, 500, "internal_error")
RATE_LIMITED = Answer(Verdict.RATE_LIMITED, 429, "rate_limited")
REFUSAL = Answer(Verdict.REFUSED, 422, "declined")
TOO_LATE = Answer(Verdict.REFUSED, 409, "too_late")

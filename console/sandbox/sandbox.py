"""A simulated gateway and its controls."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from email.utils import formatdate
from typing import Any

from console.sandbox import faults
from console.sandbox.bodies import read_body
from console.sandbox.books import Books
from console.sandbox.dialect import Credential, Dialect
from console.sandbox.fault_plan import FaultPlan
from console.sandbox.gateway import Gateway
from console.sandbox.ledger import Ledger
from console.sandbox.messages import Call, Json, Reply, Request, Wire
from console.sandbox.payments import KINDS, PAID_STATUS, Outcome, Payment

MAIN_ACCOUNT = "main"


class Sandbox:
    """Deterministic given its clock and randomness, and safe to share between threads."""

    def __init__(self, profile: str, dialect: Dialect, ledger: Ledger, log_size: int) -> None:
        self.profile = profile
        self.base_path = dialect.base_path
        self.settings = dialect.settings
        self._dialect = dialect
        self._books = Books(dialect.timeline, dialect.random, dialect.settings, ledger)
        self._gateway = Gateway(self._books, dialect)
        self._plan = FaultPlan()
        self._log: deque[Call] = deque(maxlen=log_size)
        self._lock = threading.RLock()

    @contextmanager
    def _present(self) -> Iterator[None]:
        with self._lock:
            self._dialect.timeline.catch_up()
            yield

    def handle(self, request: Request) -> Reply:
        with self._present():
            call = self._gateway.route(request)
            reply = self._gateway.answer(call, self._plan.take(call))
            if reply.wire is not Wire.REFUSE:
                self._log.append(call)
            date = formatdate(self._dialect.timeline.now + self.settings.clock_skew_s, usegmt=True)
        delay_s = reply.delay_s + self.settings.latency_s
        return replace(reply, headers={"Date": date, **reply.headers}, delay_s=delay_s)

    def catch_up(self) -> None:
        """Carry out what has fallen due. Every other method does so first."""
        with self._lock:
            self._dialect.timeline.catch_up()

    # What happened

    @property
    def ledger(self) -> Ledger:
        self.catch_up()
        return self._books.ledger

    def objects(self, kind: str, external_id: str) -> list[Json]:
        """On every account, whatever a look-up would show."""
        with self._present():
            return [self._dialect.render(found) for found in self._books.find(kind, external_id)]

    def requests(self, on: str = "any", external_id: str | None = None) -> list[Request]:
        """The latest requests, oldest first, with those that a fault then lost."""
        with self._lock:
            return [
                call.request
                for call in self._log
                if on in ("any", call.action) and external_id in (None, call.external_id)
            ]

    @property
    def watchers(self) -> list[Callable[[Payment], object]]:
        """Each is called, under the sandbox's lock, when an object's status changes."""
        return self._books.watchers

    # Objects

    def set_outcome(
        self, status: str, *, kind: str = "withdrawal", external_id: str | None = None, **more: Any
    ) -> None:
        """Choose the status of new objects. `more` are the other fields of `Outcome`."""
        with self._present():
            self._gateway.orders.outcomes[_known(kind), external_id] = Outcome(status, **more)

    def set_status(
        self,
        kind: str,
        external_id: str,
        status: str,
        paid_amount: int | None = None,
        reasons: Sequence[str] | None = None,
    ) -> None:
        """Move the newest object with this id to any status, even one that contradicts the last."""
        with self._present():
            payment = self._newest(kind, external_id)
            if paid_amount is not None:
                payment.paid_amount = paid_amount
            if reasons is not None:
                payment.reasons = tuple(reasons)
            self._books.move(payment, status)

    def return_part(
        self, kind: str, external_id: str, amount_minor: int, status: str | None = None
    ) -> None:
        """Only this much comes back, even if `status` is one that usually means all of it."""
        with self._present():
            payment = self._newest(kind, external_id)
            left = self._books.ledger.returnable(payment)
            if not 0 < amount_minor <= left:
                raise ValueError(
                    f"{amount_minor} cannot come back: {left} is paid and not returned."
                )
            self._books.move(payment, status or payment.status, amount_minor)

    def _newest(self, kind: str, external_id: str) -> Payment:
        if not (found := self._books.find(_known(kind), external_id)):
            raise LookupError(f"The sandbox has no {kind} {external_id!r}.")
        return found[-1]

    def plant(
        self,
        kind: str,
        external_id: str,
        status: str | None = None,
        *,
        amount_minor: int = 12550,
        pix_key: str = "12345678909",
        body: bytes | None = None,
        account: str = MAIN_ACCOUNT,
        **more: Any,
    ) -> Json:
        """Add an object (by default a paid one) that no request made, even with a taken id."""
        with self._present():
            destination = pix_key if _known(kind) == "withdrawal" else None
            sample = self._dialect.sample_body(external_id, amount_minor, destination)
            content = read_body(body) | {"external_id": external_id} if body else sample
            order = self._dialect.read_order(kind, content)
            outcome = Outcome(status or PAID_STATUS[kind], **more)
            return self._dialect.render(self._books.add(account, order, outcome))

    def set_balance(self, amount_minor: int) -> None:
        with self._present():
            self._books.ledger.balance = amount_minor

    def stall_index(self) -> None:
        """Look-ups and lists omit objects created from now on. A fetch by id still finds them."""
        with self._present():
            if self.settings.index_stalled_at is None:
                self.settings.index_stalled_at = self._dialect.timeline.now
                self._books.indexed = len(self._books.by_id)

    def resume_index(self) -> None:
        with self._present():
            self.settings.index_stalled_at = None
            self._books.indexed = 0

    # Credentials

    @property
    def key_id(self) -> str:
        return next(iter(self._dialect.credentials))

    @property
    def secret(self) -> str:
        return self._dialect.credentials[self.key_id].secret

    def add_key(
        self,
        key_id: str | None = None,
        secret: str | None = None,
        *,
        account: str = MAIN_ACCOUNT,
        kinds: Sequence[str] = KINDS,
    ) -> tuple[str, str]:
        """Give the key id and secret. Another account has its own objects and key store."""
        with self._present():
            key_id = key_id or self._dialect.key_id_prefix + self._dialect.random.randbytes(8).hex()
            secret = secret or self._dialect.random.randbytes(24).hex()
            self._dialect.credentials[key_id] = Credential(
                secret, account, tuple(map(_known, kinds))
            )
            return key_id, secret

    def rotate_secret(self, secret: str | None = None) -> str:
        """Give the first key a new secret, and end every bearer token."""
        with self._present():
            self.expire_tokens()
            kinds = self._dialect.credentials[self.key_id].kinds
            return self.add_key(self.key_id, secret, kinds=kinds)[1]

    def revoke_key(self, key_id: str | None = None) -> None:
        with self._present():
            self._dialect.credentials[key_id or self.key_id].revoked = True

    def expire_tokens(self) -> None:
        with self._present():
            self._dialect.tokens.clear()

    # Faults

    def fail(
        self,
        fault: faults.Fault | str,
        *,
        on: str = "create",
        external_id: str | None = None,
        times: int | None = 1,
    ) -> None:
        """Plan a fault, or name one that needs no arguments. `times=None` lasts until `heal`."""
        with self._lock:
            planned = faults.named(fault)() if isinstance(fault, str) else fault
            self._plan.add(planned, on, external_id, times)

    def pick_faults(self, hook: Callable[[Call], faults.Fault | None]) -> None:
        with self._lock:
            self._plan.hook = hook

    def heal(self) -> None:
        """Forget planned faults and the hook. A request that is already late still arrives."""
        with self._lock:
            self._plan.clear()


def _known(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"A kind is deposit or withdrawal, not {kind!r}.")
    return kind

"""A deposit or withdrawal, as the rules see it."""

from dataclasses import dataclass, field
from datetime import datetime

from console.domain.reserves import Reserve
from console.domain.states import CancelState, ClosedBy, KeyState, Kind, Origin, Proof, State, Task


@dataclass(slots=True)
class Request:
    """What is sent. It never changes, until retention erases what is personal."""

    idempotency_key: str | None  # None while it is only watched
    cancel_key: str
    method: str
    path: str
    body: bytes | None = None
    body_is_exact: bool = False
    customer_ref: str | None = None
    customer_name: str | None = None
    customer_document: str | None = None
    destination: str | None = None


@dataclass(slots=True)
class Money:
    """What the platform has been told."""

    reserve: Reserve = Reserve.NONE
    reserve_unconfirmed: bool = False  # restored: the platform may have let the reserve go
    # When the reserve was taken, first left `held`, and as what. Period reports add these up.
    reserve_held_at: datetime | None = None
    reserve_settled_at: datetime | None = None
    reserve_settled_as: Reserve | None = None
    last_outcome: State | None = None  # what it was last closed as; outlasts a conflict
    corrected: bool = False  # an outcome has been reversed


@dataclass(slots=True)
class Doubt:
    """What our sends may have done without our seeing it. None of it is ever taken back."""

    key_id: str | None = None  # of the first doubtful send; None means that there is no doubt
    quiet_from: datetime | None = None  # the last moment at which a send may have been leaving
    first_sent_at: datetime | None = None
    key_state: KeyState = KeyState.USABLE
    refusal_code: str | None = None
    refusal_is_correctable: bool = True
    proof: Proof | None = None  # how the latest try at a proof of absence went


@dataclass(slots=True)
class Seen:
    """What the gateway has shown."""

    acknowledged_at: datetime | None = None
    acknowledged_key_id: str | None = None
    gateway_id: str | None = None
    gateway_status: str | None = None
    gateway_state: State | None = None
    gateway_version: int | None = None
    end_to_end_id: str | None = None
    trace_id: str | None = None  # of the latest send or cancel that had one
    evidence_seen: str = ""
    evidence_settled: str = ""
    sighting: str | None = None
    sighted_at: datetime | None = None
    gateway_object: bytes | None = None
    problem: bytes | None = None

    @property
    def latest_evidence(self) -> str:
        return self.evidence_seen.rpartition(" ")[2]


@dataclass(slots=True)
class Cancel:
    state: CancelState = CancelState.NONE
    at: datetime | None = None  # when it next goes to the gateway
    refusals: int = 0


@dataclass(slots=True)
class Schedule:
    """What the worker is to do, and when."""

    send_at: datetime | None = None
    sends_left: int = 0
    not_before: datetime | None = None  # the latest Retry-After to a send
    look_before_send: bool = False  # a person's retry
    prechecked_at: datetime | None = None
    prechecked_key_id: str | None = None
    look_at: datetime | None = None
    polls: int = 0
    looks_owed: int = 0  # answered look-ups still due to a hint, even once it is closed
    list_missed: bool = False  # the latest look-up by external_id did not show it
    failures: int = 0
    urgent: bool = False  # a person is watching, so it goes ahead of the backlog
    # Derived after every change, for the indexes that the worker and the queue read.
    send_due_at: datetime | None = None
    check_due_at: datetime | None = None
    urgency: int | None = None


@dataclass(slots=True)
class Lease:
    """The claim of the one worker that may make calls about it."""

    claim: int = 0
    task: Task | None = None
    until: datetime | None = None
    attempt_count: int = 0


@dataclass(slots=True)
class Operation:
    id: str
    gateway: str
    kind: Kind
    external_id: str
    amount_minor: int
    currency: str
    created_at: datetime
    deadline: datetime
    changed_at: datetime  # when it entered its state
    request: Request
    origin: Origin = Origin.SUBMITTED
    state: State = State.SENDING
    cause: str | None = None  # for people to read; no rule does
    closed_by: ClosedBy | None = None
    version: int = 0  # goes up with each row of its history
    predecessor_id: str | None = None
    successor_id: str | None = None
    open_approval_id: str | None = None
    recording_id: str | None = None  # an approved outcome that waits for its fresh look-up
    erased_at: datetime | None = None
    money: Money = field(default_factory=Money)
    doubt: Doubt = field(default_factory=Doubt)
    seen: Seen = field(default_factory=Seen)
    cancel: Cancel = field(default_factory=Cancel)
    schedule: Schedule = field(default_factory=Schedule)
    lease: Lease = field(default_factory=Lease)

    @property
    def may_exist(self) -> bool:
        """The gateway has it, or may have."""
        return self.doubt.key_id is not None or self.seen.acknowledged_at is not None

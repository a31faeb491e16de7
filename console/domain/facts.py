"""What the rules may know about an operation. The stored row satisfies this."""

from datetime import datetime
from typing import Protocol

from console.domain.reserves import Reserve
from console.domain.states import CancelState, ClosedBy, KeyState, Kind, Origin, State


class Facts(Protocol):
    kind: Kind
    origin: Origin
    external_id: str
    amount_minor: int
    currency: str
    destination: str | None
    body: bytes | None
    body_is_exact: bool

    state: State
    reserve: Reserve
    reserve_unconfirmed: bool
    closed_by: ClosedBy | None
    last_outcome: State | None

    first_sent_at: datetime | None
    key_state: KeyState
    refusal_code: str | None
    refusal_is_correctable: bool
    doubt_key_id: str | None
    quiet_from: datetime | None
    acknowledged_at: datetime | None

    gateway_id: str | None
    gateway_state: State | None
    gateway_version: int | None

    cancel: CancelState
    open_approval_id: str | None
    recording_id: str | None
    successor_id: str | None

"""What all workers share about sending: holds, breakers and who is alive."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from console.domain.states import Kind
from console.store.columns import SealedText
from console.store.tables.base import Base


class HoldReason(StrEnum):
    PAUSED = "paused"
    BALANCE = "balance"
    RESTORE = "restore"


class Hold(Base):
    """While this row exists, the sends that it covers wait and spend no attempts."""

    __tablename__ = "holds"

    id: Mapped[str] = mapped_column(primary_key=True)
    reason: Mapped[HoldReason]
    gateway: Mapped[str | None]  # None covers all
    kind: Mapped[Kind | None]
    note: Mapped[str | None] = mapped_column(SealedText)
    placed_by: Mapped[str | None]
    placed_at: Mapped[datetime]


class Breaker(StrEnum):
    CLOSED = "closed"
    OPEN = "open"  # no sends; a read-only probe now and then
    RAMPING = "ramping"  # at most `allowance` sends in flight


class GatewayHealth(Base):
    __tablename__ = "gateway_health"

    gateway: Mapped[str] = mapped_column(primary_key=True)
    breaker: Mapped[Breaker]
    cause: Mapped[str | None]
    opened_at: Mapped[datetime | None]
    probe_at: Mapped[datetime | None]
    probes: Mapped[int]
    allowance: Mapped[int]
    failing: Mapped[list[str]] = mapped_column(JSON)  # operations in the current run of failures
    balance_refusals: Mapped[int]
    key_id: Mapped[str | None]  # of the latest turn: a restored copy may have sent under it
    token_life_s: Mapped[float]  # the longest that any worker has been given


class Heartbeat(Base):
    __tablename__ = "heartbeats"

    worker_id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]

"""What can be tuned on a sandbox, at any time, through `sandbox.settings`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from console.sandbox.payments import Order, Outcome
from console.sandbox.reply_style import Habit


@dataclass(slots=True)
class Settings:
    key_retention_s: float = 30 * 86_400
    token_life_s: float = 3600
    clock_skew_s: float = 0  # how far the gateway's clock is ahead
    latency_s: float = 0
    lookup_lag_s: float = 0
    lookup_filter: Literal["exact", "ignored", "empty"] = "exact"
    index_stalled_at: float | None = None  # a timestamp; lists omit objects created from then on
    bare_202: bool | Literal["partial"] = False  # "partial": with an id and a status, no more
    reply_style: set[Habit] = field(default_factory=set)
    error_frees_key: bool = True  # on token: the key of a payment committed behind an error
    email_required: bool = False
    min_amount_minor: int = 1
    max_amount_minor: int = 100_000_000
    blocked_players: set[str] = field(default_factory=set)
    blocked_destinations: set[str] = field(default_factory=set)
    # None lifts a rate limit.
    calls_per_s: int | None = None
    deposits_per_hour: int | None = 10
    withdrawals_per_hour: int | None = 3
    signature_failures_per_minute: int | None = 20
    outcome_rule: Callable[[Order], Outcome | None] | None = None

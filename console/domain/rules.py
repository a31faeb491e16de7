"""The numbers and code lists that differ from one gateway to the next."""

from dataclasses import dataclass
from datetime import datetime

from console.domain.clock import after

# Time for a claim to reach the wire and its result to reach the database.
LEASE_MARGIN_S = 5.0


@dataclass(frozen=True, slots=True)
class Rules:
    key_id: str
    timeout_s: float
    max_attempts: int
    backoff_first_s: float
    backoff_max_s: float
    poll_first_s: float
    poll_max_s: float
    quiet_period_s: float
    key_retention_s: float
    token_life_s: float = 0  # how long a credential in a frozen worker's hands stays usable
    max_in_flight: int = 32
    observe: bool = False
    known_statuses: frozenset[str] = frozenset()
    blocked_codes: frozenset[str] = frozenset()  # never explained to a customer, never reissued
    uncorrectable_codes: frozenset[str] = frozenset()  # the amount or destination is at fault
    balance_codes: frozenset[str] = frozenset()  # our account at the gateway is short

    @property
    def lease_s(self) -> float:
        return self.timeout_s + LEASE_MARGIN_S

    def key_expires_at(self, first_sent_at: datetime) -> datetime:
        return after(first_sent_at, self.key_retention_s)

    def sends_end_at(self, first_sent_at: datetime) -> datetime:
        """A send may arrive late, and must still find the gateway remembering its key."""
        return after(first_sent_at, self.key_retention_s - self.quiet_period_s - self.token_life_s)

"""Everything about a world that its seed decides in advance."""

from dataclasses import dataclass
from random import Random

HOUR_S = 3600
_LARGE_WORLD = 500


@dataclass(frozen=True)
class Limits:
    """The gateway facts that the quiet period rests on. No fault goes past them."""

    late_s: float  # how long a request may be on its way
    lag_s: float  # how long a look-up may miss a new object
    run_s: float = 30  # how long the gateway may work on a request
    behind_s: float = 300  # how far its clock may be behind ours


# On dracma a request may be as late as it likes, because its signature runs out.
LIMITS = {"dracma": Limits(late_s=1200, lag_s=270), "token": Limits(late_s=2600, lag_s=900)}


@dataclass(frozen=True)
class Plan:
    seed: int
    operations: int
    profile: str
    hostile: bool  # otherwise every fault is transient, and there are no operators
    workers: int
    send_fault_rate: float
    read_fault_rate: float
    worker_fault_rate: float
    commit_fault_rate: float
    sweep_rate: float  # how often a worker that wakes also sweeps
    max_attempts: int | None  # None leaves the profile's value
    key_retention_s: float | None
    storm_s: float  # how long faults go on

    @property
    def limits(self):
        return LIMITS[self.profile]


def plan_for(seed, operations):
    """Of every ten seeds in a row, one for each profile is transient."""
    random, hostile = Random(f"plan {seed}"), seed % 10 > 1
    # Failed look-ups keep doubt alive, and share their commits. Small worlds need more answers,
    # or some ways of closing would never come about.
    read_fault_rates = (0.8, 0.97) if operations < _LARGE_WORLD else (0.92, 0.99)
    return Plan(
        seed=seed,
        operations=operations,
        profile=("dracma", "token")[seed % 2],
        hostile=hostile,
        workers=random.randint(2, 4),
        send_fault_rate=random.uniform(0.35, 0.6) if hostile else random.uniform(0.1, 0.4),
        read_fault_rate=random.uniform(*read_fault_rates) if hostile else random.uniform(0.1, 0.4),
        worker_fault_rate=random.uniform(0.05, 0.2) if hostile else 0.05,
        commit_fault_rate=0.02,
        sweep_rate=random.choice([0, 0.03, 0.1]),
        max_attempts=random.choice([None, 1, 2, 3]) if hostile else None,
        key_retention_s=random.choice([None, 3 * HOUR_S]) if hostile else None,
        storm_s=5 * HOUR_S if hostile else HOUR_S,
    )

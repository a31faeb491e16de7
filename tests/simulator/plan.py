"""Everything about a world that its seed decides in advance."""

from dataclasses import dataclass, replace
from random import Random

HOUR_S = 3600
_LARGE_WORLD = 500
_WEATHERS = ("transient", "fog", "flapping")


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
    weather: str
    workers: int
    send_fault_rate: float
    read_fault_rate: float
    worker_fault_rate: float
    failed_commit_rate: float
    unconfirmed_commit_rate: float
    sweep_rate: float  # how often a worker that wakes also sweeps
    settings: dict  # the gateway's, where they are not the profile's
    storm_s: float  # how long faults go on

    @property
    def hostile(self):
        """Otherwise every fault is transient, and there are no operators."""
        return self.weather != "transient"

    @property
    def limits(self):
        return LIMITS[self.profile]


def plan_for(seed, operations):
    """Six seeds in a row have each weather on both profiles."""
    random, weather = Random(f"plan {seed}"), _WEATHERS[seed // 2 % len(_WEATHERS)]
    transient = Plan(
        seed=seed,
        # The share that closes unaided varies from world to world, so these are small and many.
        operations=min(operations, _LARGE_WORLD),
        profile=("dracma", "token")[seed % 2],
        weather=weather,
        workers=random.randint(2, 4),
        send_fault_rate=random.uniform(0.1, 0.4),
        read_fault_rate=random.uniform(0.1, 0.4),
        worker_fault_rate=0.05,
        failed_commit_rate=0.02,
        unconfirmed_commit_rate=0.02,
        sweep_rate=random.choice([0, 0.03, 0.1]),
        settings={},
        storm_s=HOUR_S,
    )
    if weather == "transient":
        return transient
    hostile = replace(
        transient,
        operations=operations,
        worker_fault_rate=random.uniform(0.05, 0.2),
        failed_commit_rate=random.uniform(0.05, 0.2),
        storm_s=5 * HOUR_S,
    )
    keys = random.choice([{}, {"key_retention_s": 3 * HOUR_S}])
    if weather == "flapping":
        return replace(
            hostile,
            send_fault_rate=random.uniform(0.94, 0.98),
            read_fault_rate=random.uniform(0.6, 0.9),
            worker_fault_rate=random.uniform(0.01, 0.04),
            settings=keys | {"max_attempts": 60, "poll_first_s": 2400, "poll_max_s": 2400},
        )
    # Failed look-ups keep doubt alive. Small worlds need more answers, or some ways of closing
    # would never come about.
    read_fault_rates = (0.8, 0.97) if operations < _LARGE_WORLD else (0.92, 0.99)
    return replace(
        hostile,
        send_fault_rate=random.uniform(0.35, 0.6),
        read_fault_rate=random.uniform(*read_fault_rates),
        settings=keys | random.choice([{}, *({"max_attempts": n} for n in (1, 2, 3))]),
    )

"""How long to wait."""

from random import Random

from console.domain.rules import Rules

# For an operation that the sweep follows, and one that was closed without the gateway's word.
DAILY_POLL_S = 86_400.0


def doubling_s(first_s: float, max_s: float, done: int) -> float:
    return min(max_s, first_s * 2.0 ** min(done, 40))


def jittered(wait_s: float, random: Random) -> float:
    """Up to a quarter more, so that operations that failed together do not return together."""
    return wait_s * random.uniform(1, 1.25)


def resend_wait_s(rules: Rules, failed: int, retry_after_s: float | None, random: Random) -> float:
    """The wait after the `failed`th inconclusive call. Retry-After is a floor under it."""
    backoff_s = jittered(doubling_s(rules.backoff_first_s, rules.backoff_max_s, failed - 1), random)
    if retry_after_s is None:
        return backoff_s
    return max(backoff_s, retry_after_s + random.uniform(0, rules.backoff_first_s))


def poll_wait_s(rules: Rules, polls: int, random: Random, *, closed: bool = False) -> float:
    max_s = max(rules.poll_max_s, DAILY_POLL_S) if closed else rules.poll_max_s
    return jittered(doubling_s(rules.poll_first_s, max_s, polls), random)

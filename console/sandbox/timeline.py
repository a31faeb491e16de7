"""The core's time: work is put off until the clock has passed it, and nothing ever sleeps."""

import heapq
import itertools
import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from datetime import datetime

from console.sandbox.refusals import Refusal


class Timeline:
    def __init__(self, clock: Callable[[], datetime]) -> None:
        self._clock = clock
        self._due: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self.now = clock().timestamp()

    def after(self, delay_s: float, work: Callable[[], object]) -> None:
        heapq.heappush(self._due, (self.now + delay_s, next(self._order), work))

    def catch_up(self) -> None:
        """Run what fell due, each piece at its own time, however far the clock has jumped."""
        now = self._clock().timestamp()
        while self._due and self._due[0][0] <= now:
            self.now, _, work = heapq.heappop(self._due)
            work()
        self.now = now


class RateLimit:
    """A sliding window for each subject."""

    def __init__(self, timeline: Timeline, window_s: float) -> None:
        self._timeline = timeline
        self._window_s = window_s
        self._ends: defaultdict[Hashable, deque[float]] = defaultdict(deque)

    def check(self, subject: Hashable, limit: int | None) -> None:
        ends, now = self._ends[subject], self._timeline.now
        while ends and ends[0] <= now:
            ends.popleft()
        if limit is not None and len(ends) >= limit:
            wait_s = ends[-limit] - now if limit else self._window_s
            raise Refusal("rate_limited", retry_after=str(math.ceil(wait_s)))

    def count(self, subject: Hashable) -> None:
        self._ends[subject].append(self._timeline.now + self._window_s)

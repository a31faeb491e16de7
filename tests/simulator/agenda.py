"""The virtual clock, and what is to happen when."""

import heapq
import itertools
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 2, 12, tzinfo=UTC)


class Agenda:
    def __init__(self):
        self.elapsed_s, self.now = 0.0, START
        self._due, self._order = [], itertools.count()

    def clock(self):
        return self.now

    def after(self, delay_s, step, *arguments):
        heapq.heappush(self._due, (self.elapsed_s + delay_s, next(self._order), step, arguments))

    def steps(self, for_s):
        """Take each step at its time, and pause after it."""
        end_s = self.elapsed_s + for_s
        while self._due and self._due[0][0] <= end_s:
            at_s, _, step, arguments = heapq.heappop(self._due)
            self._set(at_s)
            step(*arguments)
            yield
        self._set(end_s)

    def _set(self, elapsed_s):
        self.elapsed_s, self.now = elapsed_s, START + timedelta(seconds=elapsed_s)

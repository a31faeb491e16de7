"""Showing that this worker is alive."""

import asyncio
from collections.abc import Iterator

from console.tracking.heartbeats import BEAT_EVERY_S, beat
from console.worker.chore import Chore, Workbench


def chores(workbench: Workbench) -> Iterator[Chore]:
    store, worker_id = workbench.runtime.store, workbench.worker_id
    yield Chore("heartbeat", BEAT_EVERY_S, lambda: asyncio.to_thread(beat, store, worker_id))

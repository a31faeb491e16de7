"""Pushing events. Each endpoint has its own chore, so a dead one delays no other."""

from collections.abc import Iterator
from functools import partial

from console.delivery.webhooks import push_events
from console.worker.chore import Chore, Workbench


def chores(workbench: Workbench) -> Iterator[Chore]:
    for name in workbench.runtime.settings.webhooks:
        yield Chore(f"webhook {name}", 0.3, partial(push_events, workbench.runtime, name))

"""Bulk previews that nobody started."""

import asyncio
from collections.abc import Iterator

from console.operations.bulk.preview import forget_old_preview
from console.worker.chore import Chore, Workbench


def chores(workbench: Workbench) -> Iterator[Chore]:
    runtime = workbench.runtime
    yield Chore("forget previews", 600, lambda: asyncio.to_thread(forget_old_preview, runtime))

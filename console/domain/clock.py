"""Time is handed in, so that tests and the simulator can set it."""

from collections.abc import Callable
from datetime import datetime, timedelta

Clock = Callable[[], datetime]  # always aware, in UTC


def after(moment: datetime, seconds: float) -> datetime:
    return moment + timedelta(seconds=seconds)

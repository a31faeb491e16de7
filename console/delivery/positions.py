"""Places in the feed."""

from sqlalchemy import func, select

from console.domain.clock import after
from console.store.tables.history import Event
from console.store.transaction import Reading

# Web processes may have been at work for a while when the first worker meets a new address.
_LOOK_BACK_S = 3600


def last_sequence(reading: Reading) -> int:
    return reading.scalar(select(func.max(Event.sequence))) or 0


def starting_position(reading: Reading) -> int:
    """The last event that a newly configured address is not told of."""
    earlier = select(Event.sequence).where(Event.created_at < after(reading.now, -_LOOK_BACK_S))
    return reading.scalar(earlier.order_by(Event.sequence.desc()).limit(1)) or 0

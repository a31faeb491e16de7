"""Choosing which operations a worker takes next."""

from datetime import datetime
from operator import itemgetter
from typing import Any

from sqlalchemy import bindparam, func, select

from console.domain.states import Kind, Task
from console.gateway import Gateway
from console.store.tables.control import Breaker, GatewayHealth
from console.store.tables.operations import OperationRow
from console.store.transaction import Reading
from console.tracking.holds import all_holds, covering


def _oldest_due(column: Any, *where: Any) -> Any:
    return (
        select(column, OperationRow.id)
        .where(OperationRow.gateway == bindparam("gateway"), column <= bindparam("now"), *where)
        .order_by(column)
        .limit(bindparam("limit"))
    )


_CHECKS = _oldest_due(OperationRow.check_due_at)
_SENDS = _oldest_due(OperationRow.send_due_at, OperationRow.kind == bindparam("kind"))


def due_now(reading: Reading, gateway: Gateway, slots: int) -> dict[str, bool]:
    """Operation ids, most pressing first, each with whether it is due for a send."""

    def oldest(query: Any, limit: int, **values: object) -> list[tuple[datetime, str]]:
        values |= {"gateway": gateway.name, "now": reading.now, "limit": limit}
        return [(at, id_) for at, id_ in reading.connection().execute(query, values)]

    checks = oldest(_CHECKS, slots)
    sends = []
    if room := min(slots, _room_for_sends(reading, gateway, slots)):
        for kind in Kind:
            if not covering(all_holds(reading), gateway.name, kind):
                sends += oldest(_SENDS, room, kind=kind)
    sends = sorted(sends)[:room]
    # Each side keeps half the slots if it wants them, so no backlog starves the other.
    checks = checks[: max(slots - len(sends), (slots + 1) // 2)]
    sends = sends[: max(slots - len(checks), (slots + 1) // 2)]
    line = [(at, id_, True) for at, id_ in sends] + [(at, id_, False) for at, id_ in checks]
    due: dict[str, bool] = {}
    for _at, operation_id, is_send in sorted(line, key=itemgetter(0))[:slots]:
        due.setdefault(operation_id, is_send)
    return due


def _room_for_sends(reading: Reading, gateway: Gateway, slots: int) -> int:
    health = reading.get(GatewayHealth, gateway.name)
    if gateway.rules.observe or (health and health.breaker is Breaker.OPEN):
        return 0
    if health is None or health.breaker is Breaker.CLOSED:
        return slots
    in_flight = select(func.count()).where(
        OperationRow.gateway == gateway.name,
        OperationRow.lease_until.is_not(None),
        OperationRow.task.in_((Task.SEND, Task.PRECHECK)),
    )
    return max(0, health.allowance - reading.execute(in_flight).scalar_one())

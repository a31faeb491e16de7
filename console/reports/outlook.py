"""The facts that decide what an action would do to the money."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from console.domain.states import Kind
from console.lifecycle.absence import quiet_at
from console.runtime import Runtime
from console.store.operation_rows import operation_of
from console.store.tables.control import Breaker, GatewayHealth
from console.store.tables.operations import OperationRow
from console.store.transaction import Reading
from console.tracking.holds import all_holds, covering


class Whereabouts(StrEnum):
    NEVER_SENT = "never_sent"
    IN_FLIGHT = "in_flight"
    IN_DOUBT = "in_doubt"
    AT_GATEWAY = "at_gateway"


@dataclass(frozen=True, slots=True)
class Outlook:
    whereabouts: Whereabouts
    sends_held: bool
    # Each only while it lies ahead.
    quiet_at: datetime | None
    not_before: datetime | None


def outlook_of(reading: Reading, runtime: Runtime, operation: OperationRow) -> Outlook:
    gateway = runtime.gateways.get(operation.gateway)
    quiet = quiet_at(operation_of(operation), gateway.rules) if gateway else None
    return Outlook(
        _whereabouts(operation),
        sends_are_held(reading, [(operation.gateway, operation.kind)]),
        _if_ahead(reading, quiet),
        _if_ahead(reading, operation.not_before),
    )


def sends_are_held(reading: Reading, lanes: Iterable[tuple[str, Kind]]) -> bool:
    for gateway, kind in lanes:
        health = reading.get(GatewayHealth, gateway)
        if covering(all_holds(reading), gateway, kind) or (
            health and health.breaker is Breaker.OPEN
        ):
            return True
    return False


def _whereabouts(operation: OperationRow) -> Whereabouts:
    if operation.acknowledged_at:
        return Whereabouts.AT_GATEWAY
    if operation_of(operation).may_exist:
        return Whereabouts.IN_DOUBT
    return Whereabouts.IN_FLIGHT if operation.lease_until else Whereabouts.NEVER_SENT


def _if_ahead(reading: Reading, moment: datetime | None) -> datetime | None:
    return moment if moment and moment > reading.now else None

"""An operation and an event as the platform sees them. Write them with `strict_json.dumps`."""

from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import load_only

from console.config import Settings
from console.domain import strict_json
from console.domain.text import InvalidInput
from console.store.tables.history import Event
from console.store.tables.operations import OperationRow


def describe(settings: Settings, operation: OperationRow) -> dict[str, Any]:
    return _operation_as_of(settings, operation, operation)


def describe_event(settings: Settings, event: Event, operation: OperationRow) -> dict[str, Any]:
    return {
        "id": event.id,
        "type": event.type,
        "created_at": event.created_at.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "operation": _operation_as_of(settings, operation, event),
    }


def events_with_operations() -> Select[Event, OperationRow]:
    """Oldest first, with no more of each operation than `describe_event` reads."""
    unchanging = load_only(
        OperationRow.gateway,
        OperationRow.kind,
        OperationRow.external_id,
        OperationRow.idempotency_key,
        OperationRow.amount_minor,
        OperationRow.currency,
        OperationRow.predecessor_id,
        raiseload=True,
    )
    return (
        select(Event, OperationRow).join(OperationRow).options(unchanging).order_by(Event.sequence)
    )


def _operation_as_of(
    settings: Settings, operation: OperationRow, moment: OperationRow | Event
) -> dict[str, Any]:
    return {
        "id": operation.id,
        "gateway": operation.gateway,
        "kind": operation.kind.value,
        "external_id": operation.external_id,
        "idempotency_key": operation.idempotency_key,
        "state": moment.state.value,
        "reserve": moment.reserve.value,
        "amount_minor": operation.amount_minor,
        "currency": operation.currency,
        "gateway_status": moment.gateway_status,
        "predecessor_id": operation.predecessor_id,
        "successor_id": moment.successor_id,
        "open_approval_id": moment.open_approval_id,
        "url": settings.link(f"/operations/{operation.id}"),
        "object": _parsed(moment.gateway_object),
        "problem": _parsed(moment.problem),
    }


def _parsed(raw: bytes | None) -> Any:
    try:
        return None if raw is None else strict_json.loads(raw, mend_text=True)
    except InvalidInput:
        return None  # one unreadable attachment must not stop the whole feed

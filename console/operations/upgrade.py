"""Upgrading a database, with the part that needs the gateways' profiles."""

from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import or_, select, update

from console.domain.history import Purpose
from console.domain.money import exponent
from console.domain.replies import GatewayObject
from console.domain.states import OPEN, ClosedBy, Kind, State
from console.domain.text import InvalidInput
from console.gateway import Call, Gateway
from console.gateway.verdicts import read_reply
from console.lifecycle.inputs import Reread
from console.store import schema
from console.store.store import Store
from console.store.tables.history import Attempt, Event
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction
from console.tracking.changes import change
from console.tracking.loading import load_readable

_FIRST_WITH_AMOUNTS = "0005"
_CHUNK = 500
# Everything else was paid as asked, or not at all, which the migration can say by itself.
_TO_REREAD = or_(OperationRow.state.in_(sorted(OPEN)), OperationRow.closed_by == ClosedBy.RECORD)


def upgrade_database(store: Store, gateways: Mapping[str, Gateway]) -> None:
    def finish(tx: Transaction, earlier: str) -> None:
        if earlier < _FIRST_WITH_AMOUNTS:
            for gateway in gateways.values():
                _rescale(tx, gateway)
                _reread(tx, gateway)

    schema.upgrade(store, finish=finish)


def _rescale(tx: Transaction, gateway: Gateway) -> None:
    """Schema 0002 took every currency to have two decimals, so it kept 500 yen as 50000."""
    profile = gateway.profile
    if profile.body.amount_unit != "major" or exponent(profile.currency) == 2:
        return
    ours = (OperationRow.gateway == gateway.name, OperationRow.currency == profile.currency)
    factor = 10 ** exponent(profile.currency)
    columns = [OperationRow.amount_minor, OperationRow.paid_minor, OperationRow.returned_minor]
    scaled = {column: (column * factor + 99) // 100 for column in columns}
    tx.connection().execute(update(OperationRow).where(*ours).values(scaled))
    scaled = {column: column * factor // 100 for column in (Event.paid_minor, Event.returned_minor)}
    theirs = Event.operation_id.in_(select(OperationRow.id).where(*ours))
    tx.connection().execute(update(Event).where(theirs).values(scaled))


def _reread(tx: Transaction, gateway: Gateway) -> None:
    wanted = select(OperationRow.id).where(OperationRow.gateway == gateway.name)
    is_rescaled = exponent(gateway.profile.currency) != 2
    ids = tx.scalars(wanted if is_rescaled else wanted.where(_TO_REREAD)).all()
    for start in range(0, len(ids), _CHUNK):
        for row in load_readable(tx, ids[start : start + _CHUNK]):
            payment, told = None, row.paid_minor
            with suppress(InvalidInput):  # it was stored under another profile
                payment = gateway.read_payment(row.kind, row.body) if row.body else None
            change(tx, gateway, row, Reread(payment, _objects_seen(tx, gateway, row)))
            if row.kind is Kind.DEPOSIT and row.paid_minor != told:
                _restate_events(tx, row)
        tx.write_appended()


def _objects_seen(tx: Transaction, gateway: Gateway, row: OperationRow) -> list[GatewayObject]:
    """After a conflict there may have been several, and only the replies still hold them all."""
    objects: list[GatewayObject] = []
    if row.state is State.CONFLICT or row.closed_by is ClosedBy.RECORD:
        answered = select(Attempt.purpose, Attempt.status, Attempt.reply_body).where(
            Attempt.operation_id == row.id, Attempt.about_id.is_(None), Attempt.found.is_not(None)
        )
        for purpose, status, body in tx.execute(answered.order_by(Attempt.number)):
            for call in (Call.LIST, Call.FETCH) if purpose is Purpose.LOOKUP else (Call.CREATE,):
                reply = read_reply(gateway.profile, call, row.kind, status or 0, {}, body or b"")
                objects += [each for each in reply.objects if each.external_id == row.external_id]
    if not objects and row.gateway_object:
        with suppress(InvalidInput):
            objects.append(gateway.read_object(row.kind, row.gateway_object))
    return objects


def _restate_events(tx: Transaction, row: OperationRow) -> None:
    """They told the platform to credit the object's `paid_amount`; now they name it."""
    paid = (Event.operation_id == row.id, Event.paid_minor.is_not(None))
    tx.connection().execute(update(Event).where(*paid).values(paid_minor=row.paid_minor))
    returned = update(Event).where(*paid, Event.returned_minor > 0)
    tx.connection().execute(returned.values(returned_minor=row.paid_minor))

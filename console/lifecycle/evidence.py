"""What the objects that a gateway has shown mean for our record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from console.domain.causes import Cause
from console.domain.identity import same_document, same_pix_key, same_reference
from console.domain.replies import Customer, GatewayObject
from console.domain.states import CLOSED, GIVEN_BACK, MOVED, ClosedBy, State
from console.lifecycle.operation import Moved, Operation, Request, Shown


@dataclass(frozen=True, slots=True)
class Follow:
    shown: Shown


@dataclass(frozen=True, slots=True)
class Conflict:
    cause: Cause


def is_other_customer(request: Request, customer: Customer) -> bool:
    ref, document = request.customer_ref, request.customer_document
    return bool(
        (ref and customer.ref and not same_reference(ref, customer.ref))
        or (document and customer.document and not same_document(document, customer.document))
    )


def is_other_destination(request: Request, destination: str | None) -> bool:
    ours = request.destination
    return bool(ours and destination and not same_pix_key(ours, destination))


def mismatch(operation: Operation, found: GatewayObject) -> Cause | None:
    """How the object differs from what was asked for. What was then paid is another matter."""
    if found.external_id != operation.external_id:
        return Cause.EXTERNAL_ID_MISMATCH
    if found.amount_minor != operation.amount_minor:
        return Cause.AMOUNT_MISMATCH
    if {found.currency, found.paid_currency or found.currency} != {operation.currency}:
        return Cause.CURRENCY_MISMATCH
    if is_other_destination(operation.request, found.destination):
        return Cause.DESTINATION_MISMATCH
    if is_other_customer(operation.request, found.customer):
        return Cause.CUSTOMER_MISMATCH
    return None


def shown_by(operation: Operation, found: GatewayObject) -> Shown:
    cause, state, paid, returned = mismatch(operation, found), found.state, None, 0
    is_readable = found.amount_minor is not None and (
        {found.currency, found.paid_currency or found.currency} == {operation.currency}
    )
    if state in MOVED and is_readable:
        paid = found.amount_minor if found.paid_amount_minor is None else found.paid_amount_minor
        state, returned, is_clear = _after_returns(found, paid or 0)
        cause = cause or (None if is_clear else Cause.RETURN_UNCLEAR)
    # Until it is paid, a gateway may report that nothing has been.
    elif found.paid_amount_minor not in (None, 0, operation.amount_minor):
        cause = cause or Cause.AMOUNT_MISMATCH
    return Shown(
        found.id,
        found.status,
        state,
        found.version,
        found.amount_minor,
        paid,
        returned,
        cause,
        is_strangers=_is_strangers(operation, found),
    )


def _after_returns(found: GatewayObject, paid: int) -> tuple[State, int, bool]:
    """The amount that came back decides, not the status. False if the two cannot both be true."""
    has_returned_status = found.state is State.RETURNED
    stated = found.returned_minor
    if stated is None:
        return found.state, paid if has_returned_status else 0, True
    is_clear = stated <= paid and (stated > 0 or not has_returned_status)
    return State.RETURNED if stated >= paid > 0 else State.SUCCEEDED, min(stated, paid), is_clear


def _is_strangers(operation: Operation, found: GatewayObject) -> bool:
    """Money that reached our own destination is never a stranger's, whoever the gateway names."""
    request = operation.request
    went_elsewhere = not request.destination or is_other_destination(request, found.destination)
    return found.external_id != operation.external_id or (
        went_elsewhere and is_other_customer(request, found.customer)
    )


def is_stale(old: Shown, new: Shown) -> bool:
    """Whether `new` is a lagging view of the object that we know as `old`."""
    if new.mismatch not in (None, old.mismatch):
        return False
    if old.state in CLOSED and new.state not in CLOSED:
        return True
    # Whatever came back had been paid first; only a newer version says otherwise.
    undoes_return = new.state is State.SUCCEEDED and (
        old.state is State.RETURNED or new.returned_minor < old.returned_minor
    )
    was_left = new.status in old.earlier and new.status != old.status
    if old.version is None or new.version is None or old.version == new.version:
        return undoes_return or (was_left and old.sighted_at is not None)
    # A final outcome that we have never seen counts, whatever its version.
    is_unheard_of = new.state in CLOSED and new.status not in (*old.earlier, old.status)
    return new.version < old.version and (undoes_return or not is_unheard_of)


def updated(operation: Operation, old: Shown, new: Shown) -> Shown:
    is_strangers = new.is_strangers or (old.is_strangers and new.mismatch is not None)
    # Once people have found that it is not ours, what becomes of it is no news to us.
    is_disowned = is_strangers and operation.state in GIVEN_BACK
    return replace(
        new,
        earlier=tuple(dict.fromkeys((*old.earlier, old.status)))
        if new.status != old.status
        else old.earlier,
        is_strangers=is_strangers,
        is_settled=old.is_settled and (new.gist == old.gist or is_disowned),
    )


def is_news(operation: Operation, found: GatewayObject) -> bool:
    old, new = operation.seen.shown_as(found.id), shown_by(operation, found)
    return old is None or (old.gist != new.gist and not is_stale(old, new))


def weightiest(shown: Sequence[Shown]) -> Shown:
    """Of several objects for one id, the one that a decision about money must not overlook."""
    return max(
        shown,
        key=lambda each: (not each.is_strangers, each.state is State.SUCCEEDED, each.is_live),
    )


def amounts_shown(operation: Operation) -> list[Moved]:
    """What people may record as moved: all that was paid for it, or else any one payment."""
    paid = [each for each in operation.seen.shown if each.paid_minor]
    ours = [each for each in paid if not each.is_strangers] or paid
    moved = [Moved(each.paid_minor or 0, each.returned_minor) for each in ours]
    if len(moved) > 1:
        moved.insert(0, Moved(*map(sum, zip(*moved, strict=True))))
    return moved


def weigh(operation: Operation) -> Follow | Conflict | None:
    """Compare all that the gateway has ever shown with our record. None if nothing follows."""
    shown = operation.seen.shown
    if operation.state is State.CONFLICT or all(each.is_settled for each in shown):
        return None
    if len(shown) > 1:
        return Conflict(Cause.TWO_OBJECTS)
    (found,) = shown
    if cause := _contradiction(operation, found):
        return Conflict(cause)
    if operation.state is State.AWAITING_RESERVE and operation.doubt.key_id is None:
        return Conflict(Cause.FOUND_AFTER_CLOSE)
    if operation.state not in CLOSED:
        return None if found.state is operation.state else Follow(found)
    return _weigh_against_closed(operation, found)


def _contradiction(operation: Operation, found: Shown) -> Cause | None:
    booked = operation.money.paid_minor
    if found.paid_minor is None or found.mismatch not in (None, Cause.AMOUNT_MISMATCH):
        return found.mismatch
    # Another amount stops being a contradiction once people have recorded it.
    if found.paid_minor != (booked or operation.amount_minor):
        return Cause.AMOUNT_MISMATCH
    return None if booked else found.mismatch


def _weigh_against_closed(operation: Operation, found: Shown) -> Follow | Conflict | None:
    if operation.state is State.SUCCEEDED:
        if found.state in MOVED:
            is_booked = found.returned_minor == operation.money.returned_minor
            return None if is_booked else Follow(found)
        return Conflict(Cause.OUTCOME_CHANGED) if found.state in CLOSED else None
    if found.state is operation.state:
        return None
    if operation.closed_by is ClosedBy.GATEWAY:
        return Conflict(Cause.OUTCOME_CHANGED)
    return Conflict(Cause.FOUND_AFTER_CLOSE) if found.is_live else None

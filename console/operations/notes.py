"""Notes, and who has taken an operation. Neither changes its version, so no form goes stale."""

from sqlalchemy import select

from console.audit.record import attempting, record
from console.domain.actors import Actor
from console.domain.clock import after
from console.domain.refusals import NEEDS_SUPPORT, Refused, refusal
from console.domain.text import N_
from console.domain.typed_text import typed_text
from console.runtime import Runtime
from console.store.rows import existing
from console.store.tables.notes import Note, NoteKind
from console.store.tables.operations import OperationRow
from console.store.transaction import Transaction

_DOUBLE_CLICK_S = 10
_TAKEN = refusal("taken", N_("Somebody else has taken this one. Look again before you act."))


def add_note(runtime: Runtime, actor: Actor, operation_id: str, text: str) -> None:
    with attempting(runtime.store, actor, "note", operation_id) as tx:
        operation = _load_for_support(tx, actor, operation_id)
        if leave_note(tx, operation, actor, NoteKind.WRITTEN, typed_text("note", text)):
            record(tx, actor, "note", operation.id)


def take(runtime: Runtime, actor: Actor, operation_id: str, *, from_id: str | None = None) -> None:
    """`from_id` is who the page showed as having it, so that nobody takes it over unawares."""
    with attempting(runtime.store, actor, "take", operation_id) as tx:
        operation = _load_for_support(tx, actor, operation_id)
        if operation.assignee_id == actor.id:
            return
        if operation.assignee_id not in (None, from_id):
            raise Refused(_TAKEN)
        operation.assignee_id = actor.id
        leave_note(tx, operation, actor, NoteKind.TAKEN)
        record(tx, actor, "take", operation.id)


def put_back(runtime: Runtime, actor: Actor, operation_id: str) -> None:
    with attempting(runtime.store, actor, "put_back", operation_id) as tx:
        operation = _load_for_support(tx, actor, operation_id)
        if operation.assignee_id is None:
            return
        if operation.assignee_id != actor.id:
            raise Refused(_TAKEN)
        operation.assignee_id = None
        leave_note(tx, operation, actor, NoteKind.PUT_BACK)
        record(tx, actor, "put_back", operation.id)


def _load_for_support(tx: Transaction, actor: Actor, operation_id: str) -> OperationRow:
    operation = existing(tx, OperationRow, operation_id)
    if not actor.may_act:
        raise Refused(NEEDS_SUPPORT)
    return operation


def leave_note(
    tx: Transaction, operation: OperationRow, actor: Actor, kind: NoteKind, text: str | None = None
) -> bool:
    """False if it only repeats the one that was left a moment ago."""
    newest_first = (
        select(Note).where(Note.operation_id == operation.id).order_by(Note.number.desc())
    )
    last = tx.scalar(newest_first.limit(1))
    is_recent = last is not None and tx.now < after(last.at, _DOUBLE_CLICK_S)
    if last and is_recent and (last.author, last.kind, last.text) == (actor.name, kind, text):
        return False
    tx.append(
        Note,
        operation_id=operation.id,
        number=last.number + 1 if last else 1,
        at=tx.now,
        kind=kind,
        author=actor.name,
        text=text,
    )
    return True

"""Has the customer asked again? Then a reissue would pay them a withdrawal that they replaced."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, or_, select

from console.domain.states import Kind, State
from console.store.tables.operations import OperationRow
from console.store.terms import customer_keys
from console.store.transaction import Reading

_MOST = 3


class LaterWithdrawal(NamedTuple):
    id: str
    state: State
    amount_minor: int
    currency: str
    created_at: datetime


# Built once: building it for each item of a bulk run would take longer than running it.
_LATER = (
    select(*(getattr(OperationRow, name) for name in LaterWithdrawal._fields))
    .where(
        OperationRow.customer_key.in_(bindparam("customer", expanding=True)),
        OperationRow.kind == Kind.WITHDRAWAL,
        OperationRow.id.not_in(bindparam("chain", expanding=True)),
        OperationRow.created_at > bindparam("asked_at"),
        or_(
            OperationRow.first_sent_at.is_(None), OperationRow.first_sent_at > bindparam("asked_at")
        ),
    )
    .order_by(OperationRow.created_at)
    .limit(_MOST)
)


def later_withdrawals(reading: Reading, operation: OperationRow) -> list[LaterWithdrawal]:
    """The first few, whatever became of them. A reissue was asked for when its original was."""
    if operation.kind is not Kind.WITHDRAWAL or operation.customer_key is None:
        return []
    chain = [operation]
    while earlier := chain[-1].predecessor_id:
        chain.append(reading.get_one(OperationRow, earlier))
    original = chain[-1]
    values = {
        "customer": sorted({key for link in chain for key in customer_keys(reading, link)}),
        "chain": [link.id for link in chain],
        # A hand-over was asked for when it was first sent, which is before we heard of it.
        "asked_at": min(original.created_at, original.first_sent_at or original.created_at),
    }
    return [LaterWithdrawal(*row) for row in reading.execute(_LATER, values)]

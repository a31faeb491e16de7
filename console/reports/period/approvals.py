"""Requests for approval as an auditor reads them: people, evidence and policy, masked."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import defer

from console.domain.masking import mask_text
from console.reports.mask import Mask
from console.store.tables.approvals import Approval, ApprovalRequest
from console.store.tables.operations import OperationRow
from console.store.transaction import Reading


@dataclass(frozen=True, slots=True)
class Decided:
    """Show the texts here, never the request's own."""

    request: ApprovalRequest
    external_id: str | None
    approvals: list[Approval]
    reason: str
    evidence: str
    closing_reason: str


def open_between(start: datetime | None, end: datetime | None) -> list[ColumnElement[bool]]:
    """So a request that was made in one period and approved in the next is in both."""
    closed_at = ApprovalRequest.closed_at
    since: list[ColumnElement[bool]] = [closed_at.is_(None) | (closed_at >= start)] if start else []
    return [*since, ApprovalRequest.created_at < end] if end else since


def requests_after(
    reading: Reading, conditions: list[ColumnElement[bool]], after_id: str, limit: int
) -> list[Decided]:
    """Oldest first: an id begins with the time."""
    rows = reading.execute(
        select(
            ApprovalRequest,
            OperationRow.external_id,
            OperationRow.destination,
            OperationRow.customer_document,
        )
        .options(defer(ApprovalRequest.payload))
        .outerjoin(OperationRow, OperationRow.id == ApprovalRequest.subject_id)
        .where(*conditions, ApprovalRequest.id > after_id)
        .order_by(ApprovalRequest.id)
        .limit(limit)
    ).all()
    given = defaultdict(list)
    of_these = select(Approval).where(Approval.request_id.in_([row[0].id for row in rows]))
    for approval in reading.scalars(of_these.order_by(Approval.at, Approval.approver)):
        given[approval.request_id].append(approval)
    found = []
    for request, external_id, *personal in rows:
        known = list(filter(None, personal))
        texts = (request.reason, request.details.get("evidence"), request.closing_reason)
        masked = (mask_text(text or "", known) for text in texts)
        shown_id = Mask(tuple(known)).identifier(external_id)
        found.append(Decided(request, shown_id, given[request.id], *masked))
    return found

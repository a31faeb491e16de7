"""What the admin pages share."""

from flask import flash, redirect, request
from flask_babel import gettext
from werkzeug.wrappers import Response

from console.access import directory
from console.access.accounts import require_admin
from console.access.changes import Change, describe
from console.audit.record import attempting
from console.domain.actors import Role
from console.domain.text import Message
from console.store.tables.approvals import ApprovalRequest
from console.store.transaction import Reading
from console.web.context import actor, runtime


def admins_only() -> None:
    if Role.ADMIN not in actor().roles:
        with attempting(runtime().store, actor(), "manage_access", str(request.url_rule)):
            require_admin(actor())


def waiting(reading: Reading, *, for_tokens: bool) -> list[tuple[ApprovalRequest, Message]]:
    return [
        (asked, describe(asked))
        for asked in directory.waiting(reading)
        if (asked.action == Change.ADD_TOKEN) == for_tokens
    ]


def report(asked: ApprovalRequest | None, done: str, list_url: str) -> Response:
    if asked:
        flash(gettext("Asked. Nothing changes until somebody approves it."), "info")
    else:
        flash(done)
    return redirect(list_url, 303)

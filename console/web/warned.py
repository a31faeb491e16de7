"""A form says which later withdrawals it warned of, so that none is passed over unseen."""

from collections.abc import Iterable

from flask import request

from console.domain.refusals import Refused, refusal
from console.domain.text import N_
from console.store.later_withdrawals import LaterWithdrawal

_UNWARNED = refusal(
    "asked_again",
    N_("The customer has asked again since you opened the page. Read the warning, then decide."),
)


def refuse_unwarned(asked_again: Iterable[LaterWithdrawal]) -> None:
    warned = " ".join(request.form.getlist("warned")).split()
    if any(later.id not in warned for later in asked_again):
        raise Refused(_UNWARNED)

"""What moved, in words, wherever it is not what was asked for."""

from console.domain.movements import Movement, Reason
from console.domain.states import MOVED, Kind, State
from console.domain.text import N_, Message
from console.reports.other_payments import unbooked_minor
from console.store.tables.operations import OperationRow
from console.web.formatting import Amount

_GIVE_BACK = N_("The platform is to give %(amount)s back to the customer.")
_TO_DO = {
    Kind.WITHDRAWAL: {
        Reason.CAPTURED: N_(
            "The platform is to take the reserved %(amount)s for good, since it was paid out."
        ),
        Reason.PAID_SHORT: N_(
            "Less was paid out than was reserved, so the platform is to give the other "
            "%(amount)s back to the customer."
        ),
        Reason.PAID_OVER: N_(
            "More was paid out than was reserved, so the platform is to charge the customer "
            "another %(amount)s."
        ),
        Reason.RELEASED: _GIVE_BACK,
        Reason.RETURNED: _GIVE_BACK,
        Reason.PART_RETURNED: N_(
            "A part came back, so the platform is to give %(amount)s back to the customer."
        ),
        Reason.PAID_AFTER_ALL: N_(
            "It was paid after all, so the platform is to take %(amount)s from the customer."
        ),
        Reason.UNPAID_AFTER_ALL: N_(
            "It was not paid after all, so the platform is to give %(amount)s back to the customer."
        ),
        Reason.RETURNED_AFTER_ALL: N_(
            "It came back, so the platform is to give %(amount)s back to the customer."
        ),
        Reason.RAISED: N_(
            "More was paid than the platform was told, so it is to charge the customer "
            "another %(amount)s."
        ),
        Reason.LOWERED: N_(
            "Less was paid than the platform was told, so it is to give %(amount)s back to "
            "the customer."
        ),
    },
    Kind.DEPOSIT: {
        Reason.CREDITED: N_("The platform is to credit the customer with %(amount)s."),
        **dict.fromkeys(
            (Reason.RETURNED, Reason.RETURNED_AFTER_ALL),
            N_(
                "The platform is to undo any credit of %(amount)s, since the deposit went back "
                "to its payer."
            ),
        ),
        Reason.PART_RETURNED: N_(
            "A part went back to the payer, so the platform is to undo %(amount)s of the credit."
        ),
        Reason.PAID_AFTER_ALL: N_(
            "It was received after all, so the platform is to credit the customer with %(amount)s."
        ),
        Reason.UNPAID_AFTER_ALL: N_(
            "It was not received after all, so the platform is to undo the credit of %(amount)s."
        ),
        Reason.RAISED: N_(
            "More was received than the platform was told, so it is to credit another %(amount)s."
        ),
        Reason.LOWERED: N_(
            "Less was received than the platform was told, so it is to undo %(amount)s of "
            "the credit."
        ),
    },
}


def with_amounts(template: str, currency: str, **minor: int) -> Message:
    return Message(template, {name: Amount(each, currency) for name, each in minor.items()})


def paid_of_asked(paid_minor: int, asked_minor: int, currency: str, returned_minor: int) -> Message:
    template = N_("Paid %(paid)s of %(asked)s")
    if returned_minor == paid_minor > 0:
        template = N_("Returned: all %(paid)s paid, of %(asked)s asked")
    elif paid_minor > asked_minor:
        template = N_("Paid %(paid)s instead of %(asked)s")
    return with_amounts(template, currency, paid=paid_minor, asked=asked_minor)


def other_amount_paid(operation: OperationRow) -> Message | None:
    paid, asked = operation.paid_minor, operation.amount_minor
    if operation.state not in MOVED or paid is None or paid == asked:
        return None
    return paid_of_asked(paid, asked, operation.currency, operation.returned_minor)


def unbooked(operation: OperationRow, paid_minor: int | None) -> Message | None:
    if not (more := unbooked_minor(operation.shown, paid_minor)):
        return None
    said = N_("The gateway paid another %(amount)s under this external_id, charged to nobody.")
    if operation.kind is Kind.DEPOSIT:
        said = N_(
            "The gateway received another %(amount)s under this external_id, credited to nobody."
        )
    return with_amounts(said, operation.currency, amount=more)


def part_returned(operation: OperationRow) -> int:
    return operation.returned_minor if operation.state is State.SUCCEEDED else 0


def for_platform(operation: OperationRow, latest: Movement) -> list[Message]:
    """What the latest money event asks of it; and the total, where that would not be plain."""
    currency, net = operation.currency, operation.net_minor
    said = [
        with_amounts(_TO_DO[operation.kind][latest.reason], currency, amount=latest.amount_minor)
    ]
    is_plain = latest.amount_minor == (abs(net) or operation.amount_minor)
    if is_plain and latest.reason not in (Reason.PAID_SHORT, Reason.PART_RETURNED):
        return said
    if not net:
        return [*said, Message(N_("In all, the customer's balance ends as it began."))]
    total = N_("In all, the customer is credited %(amount)s.")
    if net < 0:
        total = N_("In all, the customer is charged %(amount)s.")
    return [*said, with_amounts(total, currency, amount=abs(net))]

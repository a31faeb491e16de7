"""The business rules of creating and cancelling."""

from functools import lru_cache

from stdnum.br import cnpj, cpf

from console.sandbox.bodies import check, read_body
from console.sandbox.books import Books
from console.sandbox.dialect import Dialect
from console.sandbox.keys import fingerprint
from console.sandbox.listing import owned
from console.sandbox.messages import Call, Reply
from console.sandbox.payments import CANCELLABLE, Order, Outcome, Payment
from console.sandbox.refusals import Refusal
from console.sandbox.timeline import RateLimit


@lru_cache(maxsize=4096)
def _is_valid_document(number: str) -> bool:
    return bool(cpf.is_valid(number) or cnpj.is_valid(number))


class Orders:
    def __init__(self, books: Books, dialect: Dialect) -> None:
        # By kind and external_id; None stands for every other id.
        self.outcomes: dict[tuple[str, str | None], Outcome] = {
            ("deposit", None): Outcome("pending"),
            ("withdrawal", None): Outcome("completed"),
        }
        self._books = books
        self._dialect = dialect
        self._settings = dialect.settings
        self._per_player = RateLimit(dialect.timeline, 3600)
        self._documents: dict[tuple[str, str], str] = {}

    def run(self, account: str, call: Call) -> Reply:
        if call.action == "create":
            payment = self._create(account, call)
            if self._settings.bare_202 == "partial":
                partial = {"id": payment.id, "external_id": payment.order.external_id}
                return self._dialect.answer(202, partial | {"status": "pending"})
            if self._settings.bare_202:
                return Reply(202)
            return self._dialect.answer(self._dialect.created_status, self._dialect.render(payment))
        check(read_body(call.request.body or b"{}"), {})
        payment = owned(self._books, account, call)
        if payment.status not in CANCELLABLE:
            raise Refusal("invalid_state_transition")
        self._books.move(payment, "cancelled")
        return self._dialect.answer(200, self._dialect.render(payment))

    def _create(self, account: str, call: Call) -> Payment:
        order = self._dialect.read_order(call.kind, read_body(call.request.body))
        created_by = (call.request.key or "", fingerprint(call.request))
        twins = self._books.find(order.kind, order.external_id, account)
        if twins and self._dialect.unique_external_id:
            age_s = self._dialect.timeline.now - twins[0].created_at
            if twins[0].created_by == created_by and age_s < self._settings.key_retention_s:
                return twins[0]  # its key was freed by a 5xx after the commit
            raise Refusal("duplicate_external_id", existing=self._dialect.render(twins[0]))

        subject = (account, order.kind, order.player)
        if order.kind == "deposit":
            self._per_player.check(subject, self._settings.deposits_per_hour)
        else:
            self._per_player.check(subject, self._settings.withdrawals_per_hour)
        if code := self._objection(account, order):
            raise Refusal(code)
        self._per_player.count(subject)
        self._documents[account, order.player] = order.document
        payment = self._books.add(account, order, self._outcome(order))
        payment.created_by = created_by
        return payment

    def _objection(self, account: str, order: Order) -> str | None:
        settings, ledger = self._settings, self._books.ledger
        objections = {
            "amount_below_minimum": order.amount_minor < settings.min_amount_minor,
            "amount_above_maximum": order.amount_minor > settings.max_amount_minor,
            "document_invalid": not _is_valid_document(order.document),
            "document_mismatch": order.document
            != self._documents.get((account, order.player), order.document),
            "player_blocked": order.player in settings.blocked_players,
            "destination_blocked": order.pix_key in settings.blocked_destinations,
            "insufficient_operation_balance": order.kind == "withdrawal"
            and order.amount_minor > ledger.balance - ledger.held,
        }
        return next((code for code, applies in objections.items() if applies), None)

    def _outcome(self, order: Order) -> Outcome:
        rule = self._settings.outcome_rule
        return (
            self.outcomes.get((order.kind, order.external_id))
            or (rule(order) if rule else None)
            or self.outcomes[order.kind, None]
        )

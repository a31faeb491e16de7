"""A request's way through the gateway: route, authentication, key store, run."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl, unquote

from console.sandbox.bodies import read_body
from console.sandbox.books import Books
from console.sandbox.dialect import Dialect
from console.sandbox.faults import Fault, Run
from console.sandbox.keys import DEAD_RUN_LOCK_S, KeyStore
from console.sandbox.listing import read
from console.sandbox.messages import Call, Reply, Request
from console.sandbox.orders import Orders
from console.sandbox.refusals import Refusal
from console.sandbox.reply_style import restyle
from console.sandbox.timeline import RateLimit

_NO_FAULT = Fault(Run.FULLY)
_SILENCE = Reply(504)  # stands in where the wire carries nothing


class Gateway:
    def __init__(self, books: Books, dialect: Dialect) -> None:
        self.orders = Orders(books, dialect)
        self._books = books
        self._dialect = dialect
        self._keys = KeyStore(dialect.timeline, dialect.settings)
        self._calls = RateLimit(dialect.timeline, 1)
        self._route = re.compile(f"({'|'.join(dialect.collections)})(?:/([^/]+)(/cancel)?)?")

    def route(self, request: Request) -> Call:
        path, _, query_text = request.target.partition("?")
        if request.method == "POST" and path == self._dialect.auth_path:
            return Call(request, "auth")
        if not (match := self._route.fullmatch(path)):
            return Call(request)
        kind = self._dialect.collections[match[1]]
        if match[2]:
            object_id = unquote(match[2])
            payment = self._books.by_id.get(object_id)
            actions = {("GET", None): "lookup", ("POST", "/cancel"): "cancel"}
            action = actions.get((request.method, match[3]), "")
            return Call(
                request, action, kind, payment.order.external_id if payment else None, object_id
            )
        if request.method == "POST":
            return Call(request, "create", kind, _external_id(request.body))
        if request.method != "GET":
            return Call(request)
        query = dict(parse_qsl(query_text, keep_blank_values=True))
        action = "lookup" if "external_id" in query else "list"
        return Call(request, action, kind, query.get("external_id"), query=query)

    def answer(self, call: Call, fault: Fault | None) -> Reply:
        fault = fault or _NO_FAULT
        reply = _SILENCE
        if fault.run is Run.LATE:
            self._dialect.timeline.after(fault.after_s, lambda: self._serve(call, _NO_FAULT))
        elif fault.run is Run.REFUSES and fault.refusal:
            reply = self._refuse_on_demand(call, fault.refusal)
        elif fault.run is not Run.NEVER:
            reply = self._serve(call, fault)
            if fault.refusal:
                reply = self._dialect.refuse(fault.refusal)
        reply = fault.reply or restyle(reply, self._dialect.settings.reply_style)
        return replace(reply, wire=fault.wire, delay_s=fault.delay_s)

    def _refuse_on_demand(self, call: Call, refusal: Refusal) -> Reply:
        """Strikes whatever the key holds; a decision is then recorded like a real one."""
        reply = self._dialect.refuse(refusal)
        if refusal.is_decision and call.action in ("create", "cancel"):
            with suppress(Refusal):
                account = self._dialect.authenticate(call.request).account
                if self._keys.is_free(account, call.request):
                    self._keys.record(account, call.request, reply)
        return reply

    def _serve(self, call: Call, fault: Fault) -> Reply:
        try:
            if not call.action:
                raise Refusal("not_found")
            if call.action == "auth":
                return self._dialect.issue_token(call.request)
            account = self._admit(call)
            if call.request.method == "GET":
                return read(self._books, self._dialect, account, call)
            return self._post(account, call, fault)
        except Refusal as refusal:
            return self._dialect.refuse(refusal)

    def _admit(self, call: Call) -> str:
        """The caller's account."""
        credential = self._dialect.authenticate(call.request)
        self._calls.check(credential.account, self._dialect.settings.calls_per_s)
        self._calls.count(credential.account)
        if call.kind not in credential.kinds:
            raise Refusal("insufficient_scope")
        return credential.account

    def _post(self, account: str, call: Call, fault: Fault) -> Reply:
        request = call.request
        if not request.key:
            raise Refusal("idempotency_key_required")
        if not re.fullmatch(self._dialect.key_pattern, request.key):
            raise Refusal("idempotency_key_invalid")
        if recorded := self._keys.recorded(account, request):
            return replace(recorded, headers={**recorded.headers, **self._dialect.replay_headers})
        if fault.run is Run.FULLY:
            return self._run(account, call)
        if fault.run is Run.SLOWLY:
            self._keys.lock(account, request, fault.after_s)
            self._dialect.timeline.after(fault.after_s, lambda: self._run(account, call))
            return _SILENCE
        if fault.run is not Run.CRASHES:
            self._keys.lock(account, request, DEAD_RUN_LOCK_S)
        if fault.run is not Run.DIES:
            reply = self.orders.run(account, call)
            is_freed = fault.run is Run.CRASHES and self._dialect.settings.error_frees_key
            if not (self._dialect.unique_external_id or is_freed):
                self._keys.record(account, request, reply)
        return _SILENCE

    def _run(self, account: str, call: Call) -> Reply:
        try:
            reply = self.orders.run(account, call)
        except Refusal as refusal:
            reply = self._dialect.refuse(refusal)
            if not refusal.is_decision:
                return reply
        self._keys.record(account, call.request, reply)
        return reply


def _external_id(body: bytes) -> str | None:
    try:
        external_id = read_body(body).get("external_id")
    except Refusal:
        return None
    return external_id if isinstance(external_id, str) else None

"""A small platform with customers' wallets, on the console's API. See docs/integrating.md.

It reads CONSOLE_URL, CONSOLE_TOKEN and GATEWAY_KEY_ID, and keeps its books in wallet.db.
Amounts are centavos, and bodies are the `dracma` gateway's.
"""

import argparse
import json
import os
import sqlite3
import time
import uuid
from datetime import UTC, datetime
from typing import Any

import httpx

GATEWAY = "main"
SAMPLE_CPF = "12345678909"

# A payment's `entry` is all that events change, and balances are sums over it. For a withdrawal it
# is the console's `reserve`; for a deposit it is `credited` or `none`.
SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (
    kind, external_id, customer, amount, entry, created_at, body, idempotency_key, unsent, follows,
    PRIMARY KEY (kind, external_id));
CREATE TABLE IF NOT EXISTS applied (mark PRIMARY KEY);
CREATE TABLE IF NOT EXISTS feed (one PRIMARY KEY, last_event_id);
"""
WALLET = """
SELECT coalesce(sum(amount) FILTER (WHERE entry = 'credited'), 0)
       - coalesce(sum(amount) FILTER (WHERE entry IN ('held', 'captured')), 0) AS available,
       coalesce(sum(amount) FILTER (WHERE entry = 'held'), 0) AS held
FROM payments WHERE customer = ?
"""


class Platform:
    def __init__(self, console: httpx.Client, key_id: str, path: str = "wallet.db") -> None:
        self.console, self.key_id = console, key_id
        self.db = sqlite3.connect(path)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(SCHEMA)

    def wallet(self, customer: str) -> dict[str, int]:
        return dict(self.db.execute(WALLET, (customer,)).fetchone())

    def credit(self, customer: str, amount: int) -> None:
        """An opening balance."""
        with self.db:
            self._book("opening", str(uuid.uuid4()), customer, amount, "credited")

    # Telling the console

    def pay(self, kind: str, customer: str, amount: int, *, hand_over: bool = False) -> str:
        """Hold the money and write down the request first: then a crash loses neither."""
        external_id = f"{'wdr' if kind == 'withdrawal' else 'dep'}_{uuid.uuid4()}"
        body = request_body(kind, external_id, customer, amount)
        envelope: dict[str, Any] = {"gateway": GATEWAY, "kind": kind, "body": body}
        if hand_over:  # as if our own connector had sent it just now, and heard nothing
            attempt = {"at": now(), "error": "read timeout after 30 s"}
            envelope["sent"] = self._sent(external_id, now()) | {"attempts": [attempt]}
        with self.db:
            entry = "held" if kind == "withdrawal" else "none"
            self._book(kind, external_id, customer, amount, entry, body, json.dumps(envelope))
            if entry == "held" and self.wallet(customer)["available"] < 0:
                raise SystemExit("The wallet does not hold that much.")
        self.send_unsent()
        return external_id

    def send_unsent(self) -> None:
        """Repeating a request is safe, so whatever got no answer is sent again."""
        for payment in self.db.execute("SELECT * FROM payments WHERE unsent NOTNULL").fetchall():
            envelope = json.loads(payment["unsent"])
            reply = self.console.post("/api/v1/operations", json=envelope)
            turned_down = reply.status_code == 422 or code_of(reply) == "observe_mode"
            if turned_down and "sent" not in envelope:  # nobody has sent it, and nobody will
                self._set(payment, entry="none", unsent=None)
                print("Turned down:", reply.json()["detail"])
            else:
                operation = reply.raise_for_status().json()
                self._set(payment, idempotency_key=operation["idempotency_key"], unsent=None)
            self.db.commit()

    def reconfirm(self) -> None:
        """After a restore: say which reserves we still hold, and hand over what it forgot."""
        query = "SELECT * FROM payments WHERE kind != 'opening'"
        for payment in self.db.execute(query).fetchall():
            found = self._get("/api/v1/operations", external_id=payment["external_id"])["data"]
            found = [each for each in found if self._payment(each) == payment]
            if found and payment["kind"] == "withdrawal" and payment["entry"] != "captured":
                self._answer(found[0], payment)
            elif not found and payment["idempotency_key"]:
                # Never submit it anew: the console would not know that it may have been paid.
                envelope = {"gateway": GATEWAY, "kind": payment["kind"], "body": payment["body"]}
                envelope["sent"] = self._sent(payment["idempotency_key"], payment["created_at"])
                # A paid one too, since it may yet come back.
                if payment["entry"] in ("held", "captured") or payment["kind"] == "deposit":
                    self._set(payment, unsent=json.dumps(envelope))
            elif not found and payment["entry"] == "held" and not payment["unsent"]:
                print("Ask the gateway about the forgotten reissue", payment["external_id"])
            self.db.commit()
        self.send_unsent()

    # Following events

    def catch_up(self) -> None:
        self.send_unsent()
        while True:
            (after,) = self.db.execute("SELECT max(last_event_id) FROM feed").fetchone()
            reply = self.console.get("/api/v1/events", params={"after": after or ""})
            if code_of(reply) == "unknown_event":
                self.reconfirm()
                with self.db:
                    self.db.execute("DELETE FROM feed")  # from the start; repeats are dropped
                continue
            events = reply.raise_for_status().json()["data"]
            if not events:
                return
            for event in events:
                with self.db:  # the books and our place in the feed move together
                    self._apply(event)
                    self.db.execute("REPLACE INTO feed VALUES (1, ?)", (event["id"],))

    def _apply(self, event: dict[str, Any]) -> None:
        operation, event_type = event["operation"], event["type"]
        payment = self._payment(operation) or self._book_reissue(operation)
        if payment is None:
            return  # not ours, or not handed over yet
        # Event ids change in a restore. But only a correction can rightly come twice.
        mark = [operation["kind"], operation["external_id"], event_type]
        mark = [event["id"]] if event_type == "ledger.correction" else mark
        if self.db.execute("SELECT 1 FROM applied WHERE mark = ?", (str(mark),)).fetchone():
            return
        if event_type == "reserve.requested":
            if self._may_fund(payment):
                self._set(payment, entry="held")
            self.db.commit()  # the hold must outlive a crash before the console may rely on it
            self._answer(operation, self._payment(operation) or payment)
        elif payment["kind"] == "deposit":
            if event_type in ("operation.succeeded", "operation.returned", "ledger.correction"):
                entry = "credited" if operation["state"] == "succeeded" else "none"
                # A payer may pay another amount than the one that was asked for.
                paid = (operation["object"] or {}).get("paid_amount") or {}
                self._set(payment, entry=entry, amount=paid.get("value") or payment["amount"])
        elif event_type.startswith(("reserve.", "ledger.")):
            self._set(payment, entry=operation["reserve"])
        self.db.execute("INSERT INTO applied VALUES (?)", (str(mark),))
        print(event_type, operation["external_id"])

    def _may_fund(self, reissue: sqlite3.Row) -> bool:
        """A restored console may have forgotten that it has reissued this one before."""
        query = "SELECT 1 FROM payments WHERE follows = ? AND entry IN ('held', 'captured')"
        if self.db.execute(query, (reissue["follows"],)).fetchone():
            return False
        return bool(self.wallet(reissue["customer"])["available"] >= reissue["amount"])

    def _answer(self, operation: dict[str, Any], payment: sqlite3.Row) -> None:
        is_held = payment["entry"] == "held"
        answer = {"reserved": is_held, "reference": f"wallet.db {payment['external_id']}"}
        reply = self.console.post(f"/api/v1/operations/{operation['id']}/reserve", json=answer)
        if code_of(reply) not in ("reserve_not_wanted", "reserve_confirmed"):
            reply.raise_for_status()
        elif is_held:  # it was cancelled meanwhile, and no event will release this hold
            self._set(payment, entry="none")

    # The books

    def _payment(self, operation: dict[str, Any]) -> sqlite3.Row | None:
        query = "SELECT * FROM payments WHERE kind = :kind AND external_id = :external_id"
        found: sqlite3.Row | None = self.db.execute(query, operation).fetchone()
        return found if operation["gateway"] == GATEWAY else None

    def _book_reissue(self, operation: dict[str, Any]) -> sqlite3.Row | None:
        """A reissue has a new external_id, and the customer of the operation that it follows."""
        earlier_id = operation["predecessor_id"]
        earlier = earlier_id and self._payment(self._get(f"/api/v1/operations/{earlier_id}"))
        if earlier:
            ids = operation["kind"], operation["external_id"]
            self._book(*ids, earlier["customer"], operation["amount_minor"], "none")
            self._set(operation, follows=earlier["follows"] or earlier["external_id"])
        return self._payment(operation)

    def _book(
        self,
        kind: str,
        external_id: str,
        customer: str,
        amount: int,
        entry: str,
        body: str | None = None,
        unsent: str | None = None,
    ) -> None:
        row = kind, external_id, customer, amount, entry, now(), body, unsent
        self.db.execute("INSERT INTO payments VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, NULL)", row)

    def _set(self, payment: sqlite3.Row | dict[str, Any], **values: str | int | None) -> None:
        columns = ", ".join(f"{name} = :{name}" for name in values)
        query = f"UPDATE payments SET {columns} WHERE kind = :kind AND external_id = :external_id"
        self.db.execute(query, dict(payment) | values)

    def _sent(self, key: str, first_sent_at: str) -> dict[str, Any]:
        return {"idempotency_key": key, "key_id": self.key_id, "first_sent_at": first_sent_at}

    def _get(self, path: str, **query: str) -> Any:
        return self.console.get(path, params=query).raise_for_status().json()


def request_body(kind: str, external_id: str, customer: str, amount: int) -> str:
    player = {"external_ref": customer, "name": "Cliente Exemplo", "email": "cliente@mail.example"}
    body = {
        "external_id": external_id,
        "method": "pix",
        "amount": {"value": amount, "currency": "BRL"},
        "player": {**player, "document": {"type": "cpf", "number": SAMPLE_CPF}},
    }
    if kind == "withdrawal":
        body["destination"] = {"pix": {"key_type": "cpf", "key": SAMPLE_CPF}}
    return json.dumps(body)


def code_of(reply: httpx.Response) -> str | None:
    return reply.json()["code"] if reply.status_code == 409 else None


def now() -> str:
    return datetime.now(UTC).isoformat()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("follow", help="apply events until stopped")
    commands.add_parser("reconfirm", help="after the console's database was restored")
    commands.add_parser("wallet", help="apply new events and show one").add_argument("customer")
    for name in ("credit", "deposit", "withdraw", "hand-over"):
        command = commands.add_parser(name, help="CUSTOMER CENTAVOS")
        command.add_argument("customer")
        command.add_argument("centavos", type=int)
    given = parser.parse_args()

    url, token = os.environ["CONSOLE_URL"], os.environ["CONSOLE_TOKEN"]
    console = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=30)
    platform = Platform(console, os.environ["GATEWAY_KEY_ID"])
    while given.command == "follow":
        platform.catch_up()
        time.sleep(1)
    if given.command == "reconfirm":
        platform.reconfirm()
    elif given.command == "wallet":
        platform.catch_up()
        print(json.dumps(platform.wallet(given.customer)))
    elif given.command == "credit":
        platform.credit(given.customer, given.centavos)
    else:
        kind = "deposit" if given.command == "deposit" else "withdrawal"
        hand_over = given.command == "hand-over"
        print(platform.pay(kind, given.customer, given.centavos, hand_over=hand_over))


if __name__ == "__main__":
    main()

"""A small platform with customers' wallets, on the console's API. See docs/integrating.md.

It reads CONSOLE_URL, CONSOLE_TOKEN, GATEWAY_KEY_ID and GATEWAY_PROFILE (`dracma`, unless it is
`token`), and keeps its books in wallet.db. Amounts are centavos.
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
MONEY_EVENTS = {
    "withdrawal": {"reserve.captured", "reserve.released", "reserve.refunded", "ledger.correction"},
    "deposit": {"operation.succeeded", "operation.returned", "ledger.correction"},
}

# Events change a payment's `held` and `net`, and a wallet is their sum. `applied` is the sort_key
# of the latest event that did.
SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (
    kind, external_id, customer, held DEFAULT 0, net DEFAULT 0, applied DEFAULT '',
    created_at, body, idempotency_key, unsent, PRIMARY KEY (kind, external_id));
CREATE TABLE IF NOT EXISTS feed (one PRIMARY KEY, last_event_id);
"""
WALLET = """
SELECT coalesce(sum(net - held), 0) AS available, coalesce(sum(held), 0) AS held
FROM payments WHERE customer = ?
"""


class Platform:
    def __init__(
        self, console: httpx.Client, key_id: str, path: str = "wallet.db", profile: str = "dracma"
    ) -> None:
        self.console, self.key_id, self.profile = console, key_id, profile
        self.db = sqlite3.connect(path)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(SCHEMA)

    def wallet(self, customer: str) -> dict[str, int]:
        return dict(self.db.execute(WALLET, (customer,)).fetchone())

    def credit(self, customer: str, amount: int) -> None:
        """An opening balance."""
        with self.db:
            self._book(kind="opening", external_id=str(uuid.uuid4()), customer=customer, net=amount)

    # Telling the console

    def pay(self, kind: str, customer: str, amount: int, *, hand_over: bool = False) -> str:
        """Hold the money and write down the request first: then a crash loses neither."""
        external_id = f"{'wdr' if kind == 'withdrawal' else 'dep'}_{uuid.uuid4()}"
        body = request_body(self.profile, kind, external_id, customer, amount)
        envelope: dict[str, Any] = {"gateway": GATEWAY, "kind": kind, "body": body}
        if hand_over:  # as if our own connector had sent it just now, and heard nothing
            attempt = {"at": now(), "error": "read timeout after 30 s"}
            envelope["sent"] = self._sent(external_id, now()) | {"attempts": [attempt]}
        held = amount if kind == "withdrawal" else 0
        with self.db:
            payment = self._book(kind=kind, external_id=external_id, customer=customer, held=held)
            self._set(payment, created_at=now(), body=body, unsent=json.dumps(envelope))
            if held and self.wallet(customer)["available"] < 0:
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
                self._set(payment, held=0, unsent=None)
                print("Turned down:", reply.json()["detail"])
            else:
                operation = reply.raise_for_status().json()
                self._set(payment, idempotency_key=operation["idempotency_key"], unsent=None)
            self.db.commit()

    def reconfirm(self) -> None:
        """After a restore: say which reserves we still hold, and hand over what it forgot."""
        query = "SELECT * FROM payments WHERE kind != 'opening' AND unsent ISNULL"
        for payment in self.db.execute(query).fetchall():
            listed = self._get("/api/v1/operations", external_id=payment["external_id"])["data"]
            known = [o for o in listed if o["origin"] != "watched" and self._payment(o) == payment]
            if known and payment["kind"] == "withdrawal":
                self._answer(known[0], payment)
            elif not known and payment["idempotency_key"]:
                # Never submit it anew: the console would not know that it may have been paid.
                envelope = {"gateway": GATEWAY, "kind": payment["kind"], "body": payment["body"]}
                envelope["sent"] = self._sent(payment["idempotency_key"], payment["created_at"])
                if is_funded(payment) or payment["kind"] == "deposit":  # a paid one may come back
                    self._set(payment, unsent=json.dumps(envelope))
            elif not known and is_funded(payment):
                print("Ask support to repeat the reissue that made", payment["external_id"])
            self.db.commit()
        self.send_unsent()

    # Following events

    def catch_up(self) -> None:
        self.send_unsent()
        while True:
            (after,) = self.db.execute("SELECT max(last_event_id) FROM feed").fetchone()
            reply = self.console.get("/api/v1/events", params={"after": after or ""})
            if code_of(reply) == "unknown_event":  # it was restored: read it from the start
                self.reconfirm()
                with self.db:
                    self.db.execute("DELETE FROM feed")
                continue
            events = reply.raise_for_status().json()["data"]
            if not events:
                return
            for event in events:
                with self.db:
                    self.apply(event)
                    self.db.execute("REPLACE INTO feed VALUES (1, ?)", (event["id"],))

    def apply(self, event: dict[str, Any]) -> None:
        """Events may come twice, or in any order: from the feed, or pushed."""
        operation = event["operation"]
        payment = self._payment(operation) or self._book_reissue(operation)
        if payment is None or event["sort_key"] <= payment["applied"]:
            return
        if event["type"] in MONEY_EVENTS[operation["kind"]]:
            self._set(payment, held=0, net=operation["net_minor"], applied=event["sort_key"])
        elif event["type"] == "reserve.requested":
            self._fund(operation, payment)
            self._set(payment, applied=event["sort_key"])
        print(event["type"], operation["external_id"])

    def _fund(self, operation: dict[str, Any], payment: sqlite3.Row) -> None:
        """A reissue that a restore forgot asks a second time, and may be funded already."""
        available = self.wallet(payment["customer"])["available"]
        if not is_funded(payment) and available >= operation["amount_minor"]:
            payment = self._set(payment, held=operation["amount_minor"])
        self.db.commit()  # the hold must outlive a crash before the console may rely on it
        self._answer(operation, payment)

    def _answer(self, operation: dict[str, Any], payment: sqlite3.Row) -> None:
        answer = {"reserved": is_funded(payment), "reference": payment["external_id"]}
        reply = self.console.post(f"/api/v1/operations/{operation['id']}/reserve", json=answer)
        if code_of(reply) == "reserve_not_wanted":  # cancelled meanwhile: no event will release it
            self._set(payment, held=0)
        elif code_of(reply) != "reserve_confirmed":
            reply.raise_for_status()

    # The books

    def _payment(self, operation: dict[str, Any]) -> sqlite3.Row | None:
        query = "SELECT * FROM payments WHERE kind = :kind AND external_id = :external_id"
        found: sqlite3.Row | None = self.db.execute(query, operation).fetchone()
        return found if operation["gateway"] == GATEWAY else None

    def _book_reissue(self, operation: dict[str, Any]) -> sqlite3.Row | None:
        """A reissue has a new external_id, and the customer of the operation that it follows."""
        if not operation["predecessor_id"]:
            return None
        earlier = self._get(f"/api/v1/operations/{operation['predecessor_id']}")
        payment = self._payment(earlier) or self._book_reissue(earlier)
        return payment and self._book(
            kind=payment["kind"], external_id=operation["external_id"], customer=payment["customer"]
        )

    def _book(self, **values: str | int) -> sqlite3.Row:
        columns, marks = ", ".join(values), ", ".join(f":{name}" for name in values)
        query = f"INSERT INTO payments ({columns}) VALUES ({marks}) RETURNING *"
        booked: sqlite3.Row = self.db.execute(query, values).fetchone()
        return booked

    def _set(self, payment: sqlite3.Row, **values: str | int | None) -> sqlite3.Row:
        columns = ", ".join(f"{name} = :{name}" for name in values)
        query = f"UPDATE payments SET {columns} WHERE kind = :kind AND external_id = :external_id"
        rows = self.db.execute(f"{query} RETURNING *", dict(payment) | values)
        changed: sqlite3.Row = rows.fetchone()
        return changed

    def _sent(self, key: str, first_sent_at: str) -> dict[str, Any]:
        return {"idempotency_key": key, "key_id": self.key_id, "first_sent_at": first_sent_at}

    def _get(self, path: str, **query: str) -> Any:
        return self.console.get(path, params=query).raise_for_status().json()


def is_funded(withdrawal: sqlite3.Row) -> bool:
    """Its money is held, or has been taken."""
    return bool(withdrawal["held"] or withdrawal["net"])


def request_body(profile: str, kind: str, external_id: str, customer: str, amount: int) -> str:
    body: dict[str, Any] = {"external_id": external_id}
    person = {"name": "Cliente Exemplo", "email": "cliente@mail.example"}
    if profile == "token":
        body["amount"] = amount / 100
        body["customer"] = {"id": customer, **person, "document": SAMPLE_CPF}
        destination: dict[str, Any] = {"pix_key": SAMPLE_CPF}
    else:
        body |= {"method": "pix", "amount": {"value": amount, "currency": "BRL"}}
        document = {"type": "cpf", "number": SAMPLE_CPF}
        body["player"] = {"external_ref": customer, **person, "document": document}
        destination = {"destination": {"pix": {"key_type": "cpf", "key": SAMPLE_CPF}}}
    return json.dumps(body | destination if kind == "withdrawal" else body)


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
    profile = os.environ.get("GATEWAY_PROFILE", "dracma")
    platform = Platform(console, os.environ["GATEWAY_KEY_ID"], profile=profile)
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

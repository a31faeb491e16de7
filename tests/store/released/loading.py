"""The samples that fill.py made: into either engine at schema 0002, and into a sandbox."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from alembic import command

from console.store import schema
from console.store.store import Store
from tests.support.world import SECRET_KEY


def _unpacked(name):
    return lzma.decompress(Path(__file__).with_name(f"{name}.xz").read_bytes())


def known_of(sample):
    return json.loads(_unpacked(f"{sample}.json"))


def write_backup(sample, path):
    path.write_bytes(_unpacked(f"{sample}.db"))
    return path


def write_live_file(sample, path):
    """As it was before `db backup` marked its copy."""
    with closing(sqlite3.connect(write_backup(sample, path))) as database:
        database.executescript("PRAGMA user_version = 0; PRAGMA journal_mode = WAL")
    return path


def copy_to_postgres(backup, url):
    source, theirs, ours = sa.create_engine(f"sqlite:///{backup}"), sa.MetaData(), sa.MetaData()
    with closing(Store(url, [SECRET_KEY])) as store, store.engine.connect() as target:
        target.exec_driver_sql("BEGIN; SET LOCAL TIME ZONE 'UTC'")
        command.upgrade(schema.alembic_config(target), "0002")
        ours.reflect(target, only=lambda name, _: name != "alembic_version")
        theirs.reflect(source)
        with source.connect() as reading:
            for table in ours.sorted_tables:
                for row in reading.execute(theirs.tables[table.name].select()).mappings():
                    target.execute(table.insert(), dict(row))
        target.commit()
    source.dispose()


def plant(sandbox, objects):
    """As they were, under the ids that the database knows."""
    books = sandbox._books
    for each in objects:
        body, fields = each["body"], each["object"]
        outcome = {name: fields[name] for name in ("status", "paid_amount")}
        kind, external_id = each["kind"], json.loads(body)["external_id"]
        request = json.loads(body)
        came_back = request.pop("refunded_amount", None)
        if came_back:
            outcome["status"] = "completed"
        planted = sandbox.plant(kind, external_id, body=json.dumps(request).encode(), **outcome)
        if came_back:
            sandbox.return_part(kind, external_id, came_back["value"], fields["status"])
        payment = books.by_id.pop(planted["id"])
        for amounts in (books.ledger._paid, books.ledger._returned):
            if payment.id in amounts:
                amounts[fields["id"]] = amounts.pop(payment.id)
        for name, value in fields.items():
            setattr(payment, name, value)
        books.by_id[payment.id] = payment

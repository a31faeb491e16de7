"""Whatever people type is kept whole and sealed, and only Reveal shows it."""

import itertools

from sqlalchemy import select
from stdnum.br import cpf

from console.domain.masking import mask_body
from console.operations import decisions, notes, pauses
from console.operations.bulk import runs
from console.operations.bulk.preview import preview
from console.store.rotation import rotate
from console.store.schema import sqlite_file
from console.store.tables.approvals import ApprovalRequest
from console.store.tables.audit import AuditEntry
from console.store.tables.operations import OperationRow
from console.store.terms import customer_keys
from tests.support.api import api_client
from tests.support.pages import text_of
from tests.support.web import signed_in
from tests.support.world import SECRET_KEY

NEW_KEY = SECRET_KEY[::-1]
PAGES = """/ /?tab=all /incidents /approvals /approvals/several?scope=all /audit /bulk
/reports/period /export/operations.csv?tab=all /export/approvals.csv /export/audit.csv
/export/incidents.csv /export/period.csv /holds/reveal"""


def test_a_cpf_typed_into_any_field_is_shown_by_reveal_alone(world):
    support, finance, _ = world.team()
    unused = filter(cpf.is_valid, map(str, itertools.count(70_000_000_000)))
    typed = {}

    def about(subject):
        number = next(unused)
        typed[number] = subject
        return f"Holder {number}"

    retried, refused, recorded = world.unknown(), world.refused(), world.under_review()
    rejected, in_bulk = world.under_review(), world.under_review()
    notes.add_note(world.runtime, support, retried.id, about(retried))
    world.act("retry", retried, reason=about(retried))
    successor = world.get(
        world.act_and_approve("reissue", refused, reason=about(refused)).successor_id
    )
    world.act("record_reserve", successor, finance, reference=about(successor))
    evidence = world.act(
        "record_outcome",
        recorded,
        reason=about(recorded),
        evidence=about(recorded),
        outcome="failed",
    )
    asked = world.act("cancel", rejected, reason=about(rejected))
    decisions.reject(world.runtime, finance, asked.approval_id, reason=about(rejected))
    run = preview(world.runtime, support, "cancel", [in_bulk.id])
    run = runs.start(world.runtime, support, run.id, reason=about(in_bulk))
    decisions.reject(world.runtime, finance, run.approval_id, reason=about(in_bulk))
    lifted = pauses.pause(world.runtime, support, "main", "deposit", reason=about(None))
    pauses.resume(world.runtime, support, lifted.id, reason=about(None))
    pauses.pause(world.runtime, support, "main", "", reason=about(None))
    signed_in(world, support).submit(f"/operations/{retried.id}/reveal", reason=about(retried))
    world.restart(secret_key=NEW_KEY, previous_secret_keys=[SECRET_KEY])
    list(rotate(world.store))
    world.restart(previous_secret_keys=[])

    approver, api = signed_in(world, finance), api_client(world)
    paths = [*PAGES.split(), f"/bulk/{run.id}", f"/export/bulk/{run.id}.csv"]
    paths += [f"/approvals/{id}" for id in world.rows(select(ApprovalRequest.id))]
    for id in world.rows(select(OperationRow.id)):
        paths += [f"/operations/{id}{page}" for page in ("", "/reveal", "/cancel", "/reissue")]
    answers = {path: (got.status_code, got.text) for path in paths if (got := approver.get(path))}
    for path in ("/api/v1/operations", "/api/v1/events"):
        answers[path] = (got := api.get(path)).status_code, got.text
    for path, (status, text) in answers.items():
        assert status in (200, 409), path
        assert not [number for number in typed if number in text], path
    file = sqlite_file(world.store)
    stored = b"".join(each.read_bytes() for each in file.parent.glob(f"{file.name}*"))
    assert not [number for number in typed if number.encode() in stored]

    assert f"/operations/{recorded.id}/reveal" in answers[f"/approvals/{evidence.approval_id}"][1]
    for number, subject in typed.items():
        where = f"/operations/{subject.id}" if subject else "/holds"
        revealed = approver.submit(f"{where}/reveal", reason="To judge it.")
        assert text_of(revealed, "revealed").count(f"Holder {number}") == 1
    audited = select(AuditEntry).where(
        AuditEntry.action == "reveal", AuditEntry.actor == finance.name
    )
    assert len(world.rows(audited)) == len(typed)


def test_a_reply_with_a_raw_line_break_is_still_masked_by_path():
    assert "sample-key" not in mask_body(b'{"to": "sample-key", "why": "a\nb"}', paths=["to"])


def test_a_document_is_one_customer_with_and_without_its_leading_zeros(world):
    with world.store.read() as reading:
        whole, short = (
            customer_keys(reading, OperationRow(customer_document=document))
            for document in ("012.345.678-90", "1234567890")
        )
    assert whole == short
    assert world.store.keyring.blind("1234567890") in whole  # as an earlier release stored it

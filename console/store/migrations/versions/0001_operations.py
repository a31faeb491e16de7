"""Operations, their history, approvals, people and the audit chain."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "audit_entries",
        sa.Column("sequence", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("via", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject_id", sa.Text(), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("details", sa.Text(), nullable=False),
        sa.Column("link", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("sequence", name=op.f("pk_audit_entries")),
    )
    op.create_index("audit_by_action", "audit_entries", ["action", "sequence"], unique=False)
    op.create_index("audit_by_actor", "audit_entries", ["actor", "sequence"], unique=False)
    op.create_index("audit_by_subject", "audit_entries", ["subject_id", "sequence"], unique=False)
    op.create_index("audit_by_time", "audit_entries", ["at"], unique=False)
    op.create_table(
        "chain_key",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_chain_key")),
    )
    op.create_table(
        "gateway_health",
        sa.Column("gateway", sa.Text(), nullable=False),
        sa.Column("breaker", sa.String(length=32), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("probe_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("probes", sa.BigInteger(), nullable=False),
        sa.Column("allowance", sa.BigInteger(), nullable=False),
        sa.Column("failing", sa.JSON(), nullable=False),
        sa.Column("balance_refusals", sa.BigInteger(), nullable=False),
        sa.Column("token_life_s", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("gateway", name=op.f("pk_gateway_health")),
    )
    op.create_table(
        "heartbeats",
        sa.Column("worker_id", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("worker_id", name=op.f("pk_heartbeats")),
    )
    op.create_table(
        "holds",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("reason", sa.String(length=32), nullable=False),
        sa.Column("gateway", sa.Text(), nullable=True),
        sa.Column("kind", sa.String(length=32), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("placed_by", sa.Text(), nullable=True),
        sa.Column("placed_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_holds")),
    )
    op.create_table(
        "operations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("gateway", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(length=32), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("origin", sa.String(length=32), nullable=False),
        sa.Column("amount_minor", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=False),
        sa.Column("state", sa.String(length=32), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("reserve", sa.String(length=32), nullable=False),
        sa.Column("urgency", sa.BigInteger(), nullable=True),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("changed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closed_by", sa.String(length=32), nullable=True),
        sa.Column("last_outcome", sa.String(length=32), nullable=True),
        sa.Column("corrected", sa.Boolean(), nullable=False),
        sa.Column("reserve_unconfirmed", sa.Boolean(), nullable=False),
        sa.Column("reserve_held_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reserve_settled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reserve_settled_as", sa.String(length=32), nullable=True),
        sa.Column("predecessor_id", sa.Text(), nullable=True),
        sa.Column("successor_id", sa.Text(), nullable=True),
        sa.Column("open_approval_id", sa.Text(), nullable=True),
        sa.Column("recording_id", sa.Text(), nullable=True),
        sa.Column("assignee_id", sa.Text(), nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("cancel_key", sa.Text(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("body_is_exact", sa.Boolean(), nullable=False),
        sa.Column("customer_key", sa.Text(), nullable=True),
        sa.Column("erased_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("first_sent_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("key_state", sa.String(length=32), nullable=False),
        sa.Column("refusal_code", sa.Text(), nullable=True),
        sa.Column("refusal_is_correctable", sa.Boolean(), nullable=False),
        sa.Column("doubt_key_id", sa.Text(), nullable=True),
        sa.Column("quiet_from", sa.DateTime(timezone=True), nullable=True),
        sa.Column("proof", sa.String(length=32), nullable=True),
        sa.Column("acknowledged_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("acknowledged_key_id", sa.Text(), nullable=True),
        sa.Column("gateway_id", sa.Text(), nullable=True),
        sa.Column("gateway_status", sa.Text(), nullable=True),
        sa.Column("gateway_state", sa.String(length=32), nullable=True),
        sa.Column("gateway_version", sa.BigInteger(), nullable=True),
        sa.Column("end_to_end_id", sa.Text(), nullable=True),
        sa.Column("trace_id", sa.Text(), nullable=True),
        sa.Column("evidence_seen", sa.Text(), nullable=False),
        sa.Column("evidence_settled", sa.Text(), nullable=False),
        sa.Column("send_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sends_left", sa.BigInteger(), nullable=False),
        sa.Column("not_before", sa.DateTime(timezone=True), nullable=True),
        sa.Column("look_before_send", sa.Boolean(), nullable=False),
        sa.Column("cleared_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("cleared_key_id", sa.Text(), nullable=True),
        sa.Column("look_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("polls", sa.BigInteger(), nullable=False),
        sa.Column("looks_owed", sa.BigInteger(), nullable=False),
        sa.Column("list_missed", sa.Boolean(), nullable=False),
        sa.Column("cancel", sa.String(length=32), nullable=False),
        sa.Column("cancel_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("refused_cancels", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("hurried", sa.Boolean(), nullable=False),
        sa.Column("send_due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("check_due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("claim", sa.BigInteger(), nullable=False),
        sa.Column("errand", sa.String(length=32), nullable=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("attempt_count", sa.BigInteger(), nullable=False),
        sa.Column("customer_ref", sa.LargeBinary(), nullable=True),
        sa.Column("customer_name", sa.LargeBinary(), nullable=True),
        sa.Column("customer_document", sa.LargeBinary(), nullable=True),
        sa.Column("destination", sa.LargeBinary(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.Column("gateway_object", sa.LargeBinary(), nullable=True),
        sa.Column("problem", sa.LargeBinary(), nullable=True),
        sa.CheckConstraint(
            "NOT (state IN ('succeeded', 'returned', 'refused', 'failed', 'cancelled') AND reserve = 'held')",
            name=op.f("ck_operations_closed_holds_nothing"),
        ),
        sa.CheckConstraint(
            "kind = 'withdrawal' OR reserve = 'none'",
            name=op.f("ck_operations_deposits_hold_nothing"),
        ),
        sa.CheckConstraint(
            "reserve IN ('none', 'held') OR state = 'conflict' OR state IN ('succeeded', 'returned', 'refused', 'failed', 'cancelled')",
            name=op.f("ck_operations_open_keeps_its_reserve"),
        ),
        sa.CheckConstraint(
            "send_due_at IS NULL OR state = 'sending'",
            name=op.f("ck_operations_due_only_if_sending"),
        ),
        sa.CheckConstraint(
            "state != 'sending' OR kind = 'deposit' OR reserve = 'held'",
            name=op.f("ck_operations_sent_only_if_funded"),
        ),
        sa.CheckConstraint("amount_minor > 0", name=op.f("ck_operations_amount_is_positive")),
        sa.ForeignKeyConstraint(
            ["predecessor_id"], ["operations.id"], name=op.f("fk_operations_predecessor_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_operations")),
        sa.UniqueConstraint(
            "external_id", "gateway", "kind", name=op.f("uq_operations_external_id_gateway_kind")
        ),
    )
    op.create_index("by_age", "operations", ["created_at", "id"], unique=False)
    op.create_index(
        "by_customer",
        "operations",
        ["customer_key", "created_at"],
        unique=False,
        sqlite_where=sa.text("customer_key IS NOT NULL"),
        postgresql_where=sa.text("customer_key IS NOT NULL"),
    )
    op.create_index("by_state", "operations", ["state", "created_at", "id"], unique=False)
    op.create_index(
        "checks_due",
        "operations",
        ["gateway", "check_due_at"],
        unique=False,
        sqlite_where=sa.text("check_due_at IS NOT NULL"),
        postgresql_where=sa.text("check_due_at IS NOT NULL"),
    )
    op.create_index(
        "controls",
        "operations",
        ["gateway", "kind", "acknowledged_key_id", "acknowledged_at"],
        unique=False,
        sqlite_where=sa.text("gateway_id IS NOT NULL"),
        postgresql_where=sa.text("gateway_id IS NOT NULL"),
    )
    op.create_index(
        "leases",
        "operations",
        ["gateway", "lease_until"],
        unique=False,
        sqlite_where=sa.text("lease_until IS NOT NULL"),
        postgresql_where=sa.text("lease_until IS NOT NULL"),
    )
    op.create_index(
        "one_successor",
        "operations",
        ["predecessor_id"],
        unique=True,
        sqlite_where=sa.text("predecessor_id IS NOT NULL"),
        postgresql_where=sa.text("predecessor_id IS NOT NULL"),
    )
    op.create_index(
        "queue",
        "operations",
        [
            "urgency",
            "deadline",
            "id",
            "gateway",
            "kind",
            "cause",
            "state",
            "reserve",
            "amount_minor",
            "created_at",
            "assignee_id",
        ],
        unique=False,
        sqlite_where=sa.text("urgency IS NOT NULL"),
        postgresql_where=sa.text("urgency IS NOT NULL"),
    )
    op.create_index(
        "sends_due",
        "operations",
        ["gateway", "kind", "send_due_at"],
        unique=False,
        sqlite_where=sa.text("send_due_at IS NOT NULL"),
        postgresql_where=sa.text("send_due_at IS NOT NULL"),
    )
    op.create_index(
        "under_request",
        "operations",
        ["open_approval_id"],
        unique=False,
        sqlite_where=sa.text("open_approval_id IS NOT NULL"),
        postgresql_where=sa.text("open_approval_id IS NOT NULL"),
    )
    op.create_table(
        "people",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("disabled_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_people")),
        sa.UniqueConstraint("email", name=op.f("uq_people_email")),
    )
    op.create_table(
        "approval_requests",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("subject", sa.String(length=32), nullable=False),
        sa.Column("subject_id", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("amount_minor", sa.BigInteger(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("item_count", sa.BigInteger(), nullable=False),
        sa.Column("needed", sa.BigInteger(), nullable=False),
        sa.Column("policy", sa.JSON(), nullable=False),
        sa.Column("requester_id", sa.Text(), nullable=False),
        sa.Column("requester", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("status", sa.String(length=32), nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("closed_by", sa.Text(), nullable=True),
        sa.Column("void_code", sa.Text(), nullable=True),
        sa.Column("reason", sa.LargeBinary(), nullable=False),
        sa.Column("closing_reason", sa.LargeBinary(), nullable=True),
        sa.Column("details", sa.LargeBinary(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["requester_id"], ["people.id"], name=op.f("fk_approval_requests_requester_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_approval_requests")),
    )
    op.create_index(
        "requests_by_status", "approval_requests", ["status", "created_at"], unique=False
    )
    op.create_index("requests_by_subject", "approval_requests", ["subject_id"], unique=False)
    op.create_table(
        "attempts",
        sa.Column("operation_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("purpose", sa.String(length=32), nullable=False),
        sa.Column("about_id", sa.Text(), nullable=True),
        sa.Column("handed_over", sa.Boolean(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("verdict", sa.String(length=32), nullable=True),
        sa.Column("doubtful", sa.Boolean(), nullable=False),
        sa.Column("late", sa.Boolean(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("status", sa.BigInteger(), nullable=True),
        sa.Column("trace_id", sa.Text(), nullable=True),
        sa.Column("replayed", sa.Boolean(), nullable=False),
        sa.Column("is_problem", sa.Boolean(), nullable=False),
        sa.Column("duration_ms", sa.BigInteger(), nullable=True),
        sa.Column("found", sa.Text(), nullable=True),
        sa.Column("exchange", sa.LargeBinary(), nullable=True),
        sa.Column("reply_body", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["operation_id"], ["operations.id"], name=op.f("fk_attempts_operation_id")
        ),
        sa.PrimaryKeyConstraint("operation_id", "number", name=op.f("pk_attempts")),
    )
    op.create_index(
        "sends_by_time",
        "attempts",
        ["started_at", "verdict", "operation_id"],
        unique=False,
        sqlite_where=sa.text("purpose = 'send'"),
        postgresql_where=sa.text("purpose = 'send'"),
    )
    op.create_table(
        "changes",
        sa.Column("operation_id", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("happening", sa.String(length=32), nullable=False),
        sa.Column("state", sa.String(length=32), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("approval_id", sa.Text(), nullable=True),
        sa.Column("remark", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["operation_id"], ["operations.id"], name=op.f("fk_changes_operation_id")
        ),
        sa.PrimaryKeyConstraint("operation_id", "version", name=op.f("pk_changes")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "events",
        sa.Column("sequence", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("operation_id", sa.Text(), nullable=False),
        sa.Column("state", sa.String(length=32), nullable=False),
        sa.Column("reserve", sa.String(length=32), nullable=False),
        sa.Column("gateway_status", sa.Text(), nullable=True),
        sa.Column("successor_id", sa.Text(), nullable=True),
        sa.Column("open_approval_id", sa.Text(), nullable=True),
        sa.Column("gateway_object", sa.LargeBinary(), nullable=True),
        sa.Column("problem", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["operation_id"], ["operations.id"], name=op.f("fk_events_operation_id")
        ),
        sa.PrimaryKeyConstraint("sequence", name=op.f("pk_events")),
        sa.UniqueConstraint("id", name=op.f("uq_events_id")),
    )
    op.create_index("events_by_operation", "events", ["operation_id", "sequence"], unique=False)
    op.create_table(
        "grants",
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("role", sa.String(length=32), nullable=False),
        sa.Column("granted_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("fk_grants_person_id")),
        sa.PrimaryKeyConstraint("person_id", "role", name=op.f("pk_grants")),
    )
    op.create_table(
        "terms",
        sa.Column("term", sa.Text(), nullable=False),
        sa.Column("operation_id", sa.Text(), nullable=False),
        sa.Column("attempt_number", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["operation_id"], ["operations.id"], name=op.f("fk_terms_operation_id")
        ),
        sa.PrimaryKeyConstraint("term", "operation_id", name=op.f("pk_terms")),
        info={"repeats_are_harmless": True},
        sqlite_with_rowid=False,
    )
    op.create_table(
        "approvals",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Text(), nullable=False),
        sa.Column("approver", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("fk_approvals_person_id")),
        sa.ForeignKeyConstraint(
            ["request_id"], ["approval_requests.id"], name=op.f("fk_approvals_request_id")
        ),
        sa.PrimaryKeyConstraint("request_id", "person_id", name=op.f("pk_approvals")),
    )

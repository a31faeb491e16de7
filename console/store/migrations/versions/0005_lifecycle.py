"""Amounts paid and returned, each gateway object by its id, and a failure count per activity.

What needs a gateway's profile to be read is filled in by console/operations/upgrade.py.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_RENAMED = {
    "errand": "task",
    "hurried": "urgent",
    "cleared_at": "prechecked_at",
    "cleared_key_id": "prechecked_key_id",
    "failures": "send_failures",
}
_COUNTS = ("precheck_failures", "look_failures", "recording_failures", "cancel_failures")
_DROPPED = ("gateway_version", "evidence_seen", "evidence_settled", "sighting", "sighted_at")
_MOVED = "('succeeded', 'returned')"


def upgrade() -> None:
    for old, new in _RENAMED.items():
        op.execute(f"ALTER TABLE operations RENAME COLUMN {old} TO {new}")
    for table in ("operations", "events"):
        op.add_column(table, sa.Column("paid_minor", sa.BigInteger(), nullable=True))
        op.add_column(table, _count("returned_minor"))
    columns: list[sa.Column[Any]] = [
        *map(_count, _COUNTS),
        sa.Column("shown", sa.Text(), server_default="[]", nullable=False),
        sa.Column("cancel_obstacle", sa.Text(), nullable=True),
        sa.Column("server_error_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("paid_at", sa.DateTime(timezone=True), nullable=True),
    ]
    for column in columns:
        op.add_column("operations", column)
    op.drop_index("controls", "operations")
    op.drop_index("revisited", "operations")
    _fill_operations()
    _fill_events()
    for name in _DROPPED:
        op.drop_column("operations", name)
    _index(
        "controls",
        ["gateway", "kind", "acknowledged_key_id", "first_sent_at"],
        "acknowledged_at IS NOT NULL",
    )
    _index("refused_cancels", ["id"], "cancel_obstacle IS NOT NULL")
    _index("revisited", ["id"], "(corrected OR returned_minor > 0)")


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), server_default="0", nullable=False)


def _index(name: str, columns: list[str], condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, "operations", columns, sqlite_where=where, postgresql_where=where)


def _fill_operations() -> None:
    """Schema 0002 knew whole amounts only, and any doubt may have been a server's error."""
    json_object = "json_object" if op.get_bind().dialect.name == "sqlite" else "json_build_object"
    op.execute(f"""
        UPDATE operations SET
            paid_minor = CASE WHEN last_outcome IN {_MOVED} THEN amount_minor END,
            returned_minor = CASE WHEN last_outcome = 'returned' THEN amount_minor ELSE 0 END,
            server_error_at = CASE WHEN doubt_key_id IS NOT NULL THEN quiet_from END,
            task = CASE WHEN task = 'clear' THEN 'precheck' ELSE task END,
            look_failures = CASE WHEN state = 'pending' AND cause IS NOT NULL THEN 2 ELSE 0 END,
            looks_owed = CASE WHEN sighting IS NOT NULL THEN looks_owed + 3 ELSE looks_owed END,
            shown = CASE WHEN gateway_id IS NULL OR gateway_state IS NULL THEN '[]' ELSE
                '[' || CAST({json_object}(
                    'id', gateway_id,
                    'status', gateway_status,
                    'state', gateway_state,
                    'version', gateway_version,
                    'amount_minor', amount_minor,
                    'paid_minor', CASE WHEN gateway_state IN {_MOVED} THEN amount_minor END,
                    'returned_minor',
                        CASE WHEN gateway_state = 'returned' THEN amount_minor ELSE 0 END
                ) AS TEXT) || ']' END
    """)


def _fill_events() -> None:
    amount = "(SELECT amount_minor FROM operations WHERE id = events.operation_id)"
    op.execute(f"""
        UPDATE events SET
            paid_minor = {amount},
            returned_minor = CASE
                WHEN (state = 'returned' OR reserve = 'refunded') AND type != 'reserve.captured'
                THEN {amount} ELSE 0 END
        WHERE state IN {_MOVED} OR (state = 'conflict' AND reserve IN ('captured', 'refunded'))
    """)

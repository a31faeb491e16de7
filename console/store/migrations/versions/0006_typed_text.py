"""Typed text is sealed, and bulk items are found by their operation."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _seal("changes", "remark", "operation_id", "version")
    _seal("holds", "note", "id")
    _seal("bulk_runs", "reason", "id")
    op.add_column("bulk_runs", sa.Column("whole_reason", sa.LargeBinary(), nullable=True))
    op.create_index("items_by_operation", "bulk_items", ["operation_id"], unique=False)
    op.create_table(
        "hold_remarks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("text", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_hold_remarks")),
    )


def _seal(table: str, column: str, *key: str) -> None:
    connection = op.get_bind()
    keyring = vars(connection.dialect)["keyring"]
    op.alter_column(table, column, new_column_name="plain")
    op.add_column(table, sa.Column(column, sa.LargeBinary(), nullable=True))
    filled = sa.text(f"SELECT plain, {', '.join(key)} FROM {table} WHERE plain IS NOT NULL")
    this_row = " AND ".join(f"{name} = :{name}" for name in key)
    fill = sa.text(f"UPDATE {table} SET {column} = :sealed WHERE {this_row}")
    rows = connection.execute(filled).mappings()
    if sealed := [{**row, "sealed": keyring.seal(row["plain"].encode())} for row in rows]:
        connection.execute(fill, sealed)
    op.drop_column(table, "plain")

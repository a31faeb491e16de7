"""The budget of calls, rejected credentials, live tokens, and trust in the sweep."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("sweeps", sa.Column("trusted_until", sa.DateTime(timezone=True), nullable=True))
    op.add_column("sweeps", sa.Column("awaited_id", sa.Text(), nullable=True))
    op.create_table(
        "rejections",
        sa.Column("gateway", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.Column("forbidden", sa.Boolean(), nullable=False),
        sa.Column("began_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("retry_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("holds_sends", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("gateway", "kind", name=op.f("pk_rejections")),
    )
    for column in (
        sa.Column("probed_kind", sa.String(32), nullable=True),
        sa.Column("tokens", sa.JSON(), nullable=False, server_default="{}"),
        sa.Column("spent_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("polls_spent_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("polled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("answered_per_s", sa.Double(), nullable=False, server_default="0"),
        sa.Column("answered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("limited", sa.JSON(), nullable=False, server_default="[]"),
        sa.Column("limited_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("slowed_to", sa.Double(), nullable=True),
        sa.Column("slowed_at", sa.DateTime(timezone=True), nullable=True),
    ):
        op.add_column("gateway_health", column)

    # Nothing says when the longest-lived token was granted, so it may have been just now.
    health = sa.table(
        "gateway_health", sa.column("token_life_s", sa.Double()), sa.column("tokens", sa.JSON())
    )
    life = health.c.token_life_s
    for life_s in op.get_bind().scalars(sa.select(life).where(life > 0)).all():
        op.execute(health.update().where(life == life_s).values(tokens={str(life_s): time.time()}))

"""Each writer's newest commit, by which a restore is noticed."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "last_commits",
        sa.Column("writer", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("at_s", sa.BigInteger(), nullable=False),
        sa.Column("vouches_for", sa.Text(), nullable=True),
        sa.Column("checkpointed", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("writer", name=op.f("pk_last_commits")),
    )
    op.create_index(op.f("ix_last_commits_number"), "last_commits", ["number"], unique=False)

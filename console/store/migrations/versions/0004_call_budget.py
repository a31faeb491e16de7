"""The budget of calls, rejected credentials, live tokens, and trust in the sweep."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("sweeps", sa.Column("trusted_until", sa.DateTime(timezone=True), nullable=True))

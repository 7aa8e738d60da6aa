"""Add use and idleness."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    with op.batch_alter_table("attempts", schema=None) as batch_op:
        batch_op.add_column(sa.Column("used", sa.JSON(), nullable=True))
        batch_op.add_column(sa.Column("idle_stop_at", sa.DateTime(), nullable=True))
        batch_op.add_column(sa.Column("kept_until", sa.DateTime(), nullable=True))
        batch_op.add_column(sa.Column("news_told_until", sa.DateTime(), nullable=True))

"""Seals and deeds."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    with op.batch_alter_table("homes", schema=None) as batch_op:
        batch_op.add_column(sa.Column("since", sa.DateTime(), nullable=True))
        batch_op.add_column(sa.Column("deed_given", sa.Boolean(), server_default=sa.false(), nullable=False))
        batch_op.create_index(batch_op.f("ix_homes_deed_given"), ["deed_given"], unique=False)

    with op.batch_alter_table("restores", schema=None) as batch_op:
        batch_op.add_column(sa.Column("open_run_ids", sa.JSON(), server_default="[]", nullable=False))

    with op.batch_alter_table("told_servers", schema=None) as batch_op:
        batch_op.add_column(sa.Column("homes", sa.JSON(), server_default="{}", nullable=False))
        batch_op.drop_column("home_uids")

"""Add quotas and preemption."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "past_use",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("thousandths", sa.Double(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_past_use_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_past_use")),
    )
    with op.batch_alter_table("attempts", schema=None) as batch_op:
        batch_op.add_column(sa.Column("thousandths", sa.Integer(), nullable=True))
        batch_op.add_column(sa.Column("on_loan", sa.Boolean(), server_default=sa.text("0"), nullable=False))
        batch_op.add_column(sa.Column("stopped_for", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("grace_s", sa.Integer(), nullable=True))
        batch_op.add_column(sa.Column("told_to_stop_at", sa.DateTime(), nullable=True))

    with op.batch_alter_table("projects", schema=None) as batch_op:
        batch_op.add_column(sa.Column("quota_gpus", sa.Double(), nullable=True))

    with op.batch_alter_table("users", schema=None) as batch_op:
        batch_op.add_column(sa.Column("quota_gpus", sa.Double(), nullable=True))

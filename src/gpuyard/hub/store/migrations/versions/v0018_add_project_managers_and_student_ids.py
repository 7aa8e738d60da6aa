"""Add project managers and student ids."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    with op.batch_alter_table("project_members", schema=None) as batch_op:
        batch_op.add_column(sa.Column("manages", sa.Boolean(), server_default=sa.text("0"), nullable=False))

    with op.batch_alter_table("users", schema=None) as batch_op:
        batch_op.add_column(sa.Column("student_id", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("added_by_id", sa.String(), nullable=True))

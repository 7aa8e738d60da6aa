"""Whether a kubeconfig reads all secrets."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    with op.batch_alter_table("pools", schema=None) as batch_op:
        batch_op.add_column(sa.Column("reads_all_secrets", sa.Boolean(), nullable=True))

"""Log by server and parent."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    with op.batch_alter_table("log", schema=None) as batch_op:
        batch_op.add_column(sa.Column("server_id", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("parent_id", sa.String(), nullable=True))
        batch_op.drop_index(batch_op.f("ix_log_actor_id_id"))
        batch_op.drop_index(batch_op.f("ix_log_owner_id_id"))
        batch_op.drop_index(batch_op.f("ix_log_target_id_id"))

"""Drop whether a seat is private."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    with op.batch_alter_table("class_seats", schema=None) as batch_op:
        batch_op.drop_column("private")

"""Whose word it is: of an image's need, and of a home. And what a restore took out."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.drop_table("image_needs")  # servers report them again
    op.create_table(
        "image_needs",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("claims", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_image_needs")),
    )
    op.add_column("told_servers", sa.Column("home_uids", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("restores", sa.Column("set_aside", sa.JSON(), nullable=True))

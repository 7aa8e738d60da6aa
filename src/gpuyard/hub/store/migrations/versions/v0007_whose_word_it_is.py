"""Whose word it is: of an image's need, and of a home. And what a restore took out."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("ALTER TABLE image_needs RENAME COLUMN cuda TO claims")
    op.execute("UPDATE image_needs SET claims = '{}'")  # whose they were is not known, and servers report them again
    op.add_column("told_servers", sa.Column("home_uids", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("restores", sa.Column("set_aside", sa.JSON(), nullable=True))

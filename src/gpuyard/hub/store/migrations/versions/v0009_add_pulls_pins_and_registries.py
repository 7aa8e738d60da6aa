"""Add pulls pins and registries."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "image_needs",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("cuda", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_image_needs")),
    )
    op.create_table(
        "image_pins",
        sa.Column("name", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_image_pins")),
    )
    op.create_table(
        "image_pulls",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("image", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("at_once", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_image_pulls_user_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_image_pulls")),
        sa.UniqueConstraint("id", name=op.f("uq_image_pulls_id")),
    )
    op.create_table(
        "registries",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("address", sa.String(), nullable=False),
        sa.Column("username", sa.String(), nullable=False),
        sa.Column("sealed_password", sa.String(), nullable=True),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_registries_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_registries")),
        sa.UniqueConstraint("address", name=op.f("uq_registries_address")),
    )
    op.create_table(
        "image_pull_parts",
        sa.Column("pull_id", sa.String(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=True),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("reason_code", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["pull_id"], ["image_pulls.id"], name=op.f("fk_image_pull_parts_pull_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_image_pull_parts_server_id")),
        sa.PrimaryKeyConstraint("pull_id", "server_id", name=op.f("pk_image_pull_parts")),
    )
    with op.batch_alter_table("image_pull_parts", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_image_pull_parts_outcome"), ["outcome"], unique=False)

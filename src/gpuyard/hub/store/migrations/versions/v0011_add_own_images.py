"""Add own images."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "own_images",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.Column("visibility", sa.String(), nullable=False),
        sa.Column("current_id", sa.String(), nullable=True),
        sa.Column("latest_id", sa.String(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_own_images_owner_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_own_images_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_own_images")),
    )
    with op.batch_alter_table("own_images", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_own_images_name"), ["name"], unique=False)
        batch_op.create_index(batch_op.f("ix_own_images_owner_id"), ["owner_id"], unique=False)

    op.create_table(
        "builds",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("own_image_id", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("container_name", sa.String(), nullable=True),
        sa.Column("dockerfile", sa.String(), nullable=True),
        sa.Column("base_ids", sa.JSON(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("reason_code", sa.String(), nullable=True),
        sa.Column("log", sa.JSON(), nullable=True),
        sa.Column("image_id", sa.String(), nullable=True),
        sa.Column("size_bytes", sa.Integer(), nullable=True),
        sa.Column("holder_ids", sa.JSON(), nullable=False),
        sa.Column("pushed_to", sa.String(), nullable=True),
        sa.Column("push_problem", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["own_image_id"], ["own_images.id"], name=op.f("fk_builds_own_image_id")),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_builds_server_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_builds")),
    )
    with op.batch_alter_table("builds", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_builds_image_id"), ["image_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_builds_own_image_id"), ["own_image_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_builds_state"), ["state"], unique=False)

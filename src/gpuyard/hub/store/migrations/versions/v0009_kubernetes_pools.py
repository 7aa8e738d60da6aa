"""Kubernetes pools."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "pools",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("address", sa.String(), nullable=False),
        sa.Column("namespace", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("sealed_credentials", sa.String(), nullable=True),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("told_restore_id", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_pools")),
        sa.UniqueConstraint("id", name=op.f("uq_pools_id")),
    )
    op.create_table(
        "pool_homes",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("pool_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["pool_id"], ["pools.id"], name=op.f("fk_pool_homes_pool_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_pool_homes_user_id")),
        sa.PrimaryKeyConstraint("user_id", "pool_id", name=op.f("pk_pool_homes")),
    )
    with op.batch_alter_table("attempts", schema=None) as batch_op:
        batch_op.add_column(sa.Column("object_uid", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("verdict", sa.JSON(), nullable=True))

    with op.batch_alter_table("servers", schema=None) as batch_op:
        batch_op.add_column(sa.Column("pool_id", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("node_name", sa.String(), nullable=True))
        batch_op.create_index(batch_op.f("ix_servers_pool_id_node_name"), ["pool_id", "node_name"], unique=True)

    with op.batch_alter_table("workloads", schema=None) as batch_op:
        batch_op.add_column(sa.Column("pool_id", sa.String(), nullable=True))
        batch_op.create_index(batch_op.f("ix_workloads_pool_id_deleted_at"), ["pool_id", "deleted_at"], unique=False)

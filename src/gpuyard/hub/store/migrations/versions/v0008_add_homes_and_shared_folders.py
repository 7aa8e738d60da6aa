"""Add homes and shared folders."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "folders",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_folders_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_folders")),
    )
    op.create_table(
        "home_moves",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("source_id", sa.String(), nullable=False),
        sa.Column("target_id", sa.String(), nullable=False),
        sa.Column("root", sa.String(), nullable=True),
        sa.Column("limit_bytes", sa.BigInteger(), nullable=True),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("source_told", sa.Boolean(), nullable=False),
        sa.Column("target_told", sa.Boolean(), nullable=False),
        sa.Column("begun_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["source_id"], ["servers.id"], name=op.f("fk_home_moves_source_id")),
        sa.ForeignKeyConstraint(["target_id"], ["servers.id"], name=op.f("fk_home_moves_target_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_home_moves_user_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_home_moves")),
        sa.UniqueConstraint("id", name=op.f("uq_home_moves_id")),
    )
    with op.batch_alter_table("home_moves", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_home_moves_source_told"), ["source_told"], unique=False)
        batch_op.create_index(batch_op.f("ix_home_moves_target_told"), ["target_told"], unique=False)
        batch_op.create_index(batch_op.f("ix_home_moves_user_id"), ["user_id"], unique=False)

    op.create_table(
        "homes",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=True),
        sa.Column("root", sa.String(), nullable=True),
        sa.Column("made", sa.Boolean(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=True),
        sa.Column("measured_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_homes_server_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_homes_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_homes")),
    )
    op.create_table(
        "over_quota",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_over_quota_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_over_quota")),
    )
    op.create_table(
        "container_sizes",
        sa.Column("workload_id", sa.String(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["workload_id"], ["workloads.id"], name=op.f("fk_container_sizes_workload_id")),
        sa.PrimaryKeyConstraint("workload_id", name=op.f("pk_container_sizes")),
    )
    with op.batch_alter_table("notices", table_kwargs={"sqlite_autoincrement": True}) as batch_op:
        batch_op.alter_column("container_id", existing_type=sa.VARCHAR(), nullable=True)
        batch_op.alter_column("container_name", existing_type=sa.VARCHAR(), nullable=True)

    op.add_column("users", sa.Column("gid", sa.Integer(), nullable=True))
    op.add_column("users", sa.Column("groups", sa.JSON(), nullable=True))
    op.add_column("users", sa.Column("home_path", sa.String(), nullable=True))
    op.add_column("users", sa.Column("may_be_root", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("users", sa.Column("quota_gib", sa.Double(), nullable=True))

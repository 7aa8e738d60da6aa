"""Add classes."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "classes",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=False),
        sa.Column("template_id", sa.String(), nullable=False),
        sa.Column("students_per_gpu", sa.Integer(), nullable=False),
        sa.Column("lead_minutes", sa.Integer(), nullable=False),
        sa.Column("folder", sa.String(), nullable=False),
        sa.Column("checked_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_classes_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_classes")),
        sa.UniqueConstraint("folder", name=op.f("uq_classes_folder")),
        sa.UniqueConstraint("project_id", name=op.f("uq_classes_project_id")),
    )
    op.create_table(
        "class_collections",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("class_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("begun", sa.Boolean(), nullable=False),
        sa.Column("told", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name=op.f("fk_class_collections_class_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_class_collections")),
    )
    with op.batch_alter_table("class_collections", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_class_collections_class_id"), ["class_id"], unique=False)

    op.create_table(
        "class_handouts",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("class_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("file_count", sa.Integer(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name=op.f("fk_class_handouts_class_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_class_handouts")),
        sa.UniqueConstraint("id", name=op.f("uq_class_handouts_id")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("class_handouts", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_class_handouts_class_id"), ["class_id"], unique=False)

    op.create_table(
        "class_seats",
        sa.Column("class_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("workload_id", sa.String(), nullable=True),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("opened_at", sa.DateTime(), nullable=True),
        sa.Column("lesson_at", sa.DateTime(), nullable=True),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("extended_until", sa.DateTime(), nullable=True),
        sa.Column("start_at", sa.DateTime(), nullable=True),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
        sa.Column("handed_out", sa.Integer(), nullable=True),
        sa.Column("handout_problem", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name=op.f("fk_class_seats_class_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_class_seats_user_id")),
        sa.ForeignKeyConstraint(["workload_id"], ["workloads.id"], name=op.f("fk_class_seats_workload_id")),
        sa.PrimaryKeyConstraint("class_id", "user_id", name=op.f("pk_class_seats")),
    )
    with op.batch_alter_table("class_seats", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_class_seats_workload_id"), ["workload_id"], unique=False)

    op.create_table(
        "class_submissions",
        sa.Column("collection_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("pending", sa.Boolean(), nullable=False),
        sa.Column("taken_at", sa.DateTime(), nullable=True),
        sa.Column("file_count", sa.Integer(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("left_out_count", sa.Integer(), nullable=False),
        sa.Column("late_count", sa.Integer(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["collection_id"], ["class_collections.id"], name=op.f("fk_class_submissions_collection_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_class_submissions_user_id")),
        sa.PrimaryKeyConstraint("collection_id", "user_id", name=op.f("pk_class_submissions")),
    )
    with op.batch_alter_table("class_submissions", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_class_submissions_pending"), ["pending"], unique=False)

    with op.batch_alter_table("notices", schema=None) as batch_op:
        batch_op.add_column(sa.Column("class_id", sa.String(), nullable=True))

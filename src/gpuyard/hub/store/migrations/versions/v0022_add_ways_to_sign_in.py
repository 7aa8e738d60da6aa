"""Add ways to sign in."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.create_table(
        "provider_secrets",
        sa.Column("section", sa.String(), nullable=False),
        sa.Column("sealed", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("section", name=op.f("pk_provider_secrets")),
    )
    op.create_table(
        "one_time_codes",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("issuer_id", sa.String(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_one_time_codes_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_one_time_codes")),
    )
    with op.batch_alter_table("tokens", schema=None) as batch_op:
        batch_op.add_column(sa.Column("name", sa.String(), nullable=True))

    with op.batch_alter_table("users", schema=None) as batch_op:
        batch_op.add_column(sa.Column("added_for_id", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("source", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("outside_id", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("group_role", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("group_project_ids", sa.JSON(), nullable=True))
        batch_op.add_column(sa.Column("sealed_totp", sa.String(), nullable=True))
        batch_op.add_column(sa.Column("totp_step", sa.Integer(), nullable=True))
        batch_op.add_column(sa.Column("recovery_digests", sa.JSON(), nullable=True))
        batch_op.create_index(batch_op.f("ix_users_outside_id"), ["outside_id"], unique=False)

"""Indexes past ended tasks."""

from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    with op.batch_alter_table("tasks", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_tasks_name_owner_id"), ["name", "owner_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_tasks_owner_id_state"), ["owner_id", "state"], unique=False)
        batch_op.create_index(batch_op.f("ix_tasks_owner_id_sweep_id"), ["owner_id", "sweep_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_tasks_sweep_id_number"), ["sweep_id", "number"], unique=False)

    with op.batch_alter_table("workloads", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_workloads_owner_id_number"))
        batch_op.create_index(
            batch_op.f("ix_workloads_assigned_server_id_state"), ["assigned_server_id", "state"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_workloads_owner_id_deleted_at"), ["owner_id", "deleted_at"], unique=False)
        batch_op.create_index(batch_op.f("ix_workloads_owner_id_state"), ["owner_id", "state"], unique=False)

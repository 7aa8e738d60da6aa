"""Indexes past finished work."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    with op.batch_alter_table("attempts", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_attempts_ended_at"), ["ended_at"], unique=False)

    with op.batch_alter_table("results", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_results_created_at"))
        batch_op.drop_index(batch_op.f("ix_results_owner_id"))
        batch_op.create_index(batch_op.f("ix_results_log_created_at"), ["log", "created_at"], unique=False)
        batch_op.create_index(batch_op.f("ix_results_outputs_created_at"), ["outputs", "created_at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_results_owner_id_log_bytes_output_bytes"),
            ["owner_id", "log_bytes", "output_bytes"],
            unique=False,
        )

    with op.batch_alter_table("tasks", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_tasks_ended_at"), ["ended_at"], unique=False)
        batch_op.create_index(batch_op.f("ix_tasks_name_number"), ["name", "number"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_tasks_owner_id_sweep_id_state"), ["owner_id", "sweep_id", "state"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_tasks_schedule_id_number"), ["schedule_id", "number"], unique=False)

    with op.batch_alter_table("workloads", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_workloads_deleted_at_task_id"), ["deleted_at", "task_id"], unique=False)

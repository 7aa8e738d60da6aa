"""Add templates and ports."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

# Each skips its image's entry point, which expects the image's own user.
_FIRST_TEMPLATES: list[dict[str, object]] = [
    {
        "name": "JupyterLab",
        "description": "Notebooks, with PyTorch and SciPy.",
        "image": "quay.io/jupyter/pytorch-notebook:cuda12-latest",
        "command": [
            "sh",
            "-c",
            "cd && exec jupyter lab --no-browser --ip=127.0.0.1 --port={port} --ServerApp.port_retries=0"
            " --ServerApp.base_url={base_path} --IdentityProvider.token= --ServerApp.allow_remote_access=True"
            " --ServerApp.trust_xheaders=True --allow-root",
        ],
        "port": 8888,
        "keep_prefix": True,
        "kind": "jupyter",
    },
    {
        "name": "VS Code",
        "description": "code-server: VS Code in the browser.",
        "image": "codercom/code-server:latest",
        "command": [
            "sh",
            "-c",
            "cd && exec code-server --bind-addr 127.0.0.1:{port} --auth none --disable-telemetry"
            " --disable-update-check .",
        ],
        "env": {"NVIDIA_DRIVER_CAPABILITIES": "compute,utility"},
        "port": 8080,
    },
    {
        "name": "TensorBoard",
        "description": "Charts of the runs in ~/runs.",
        "image": "tensorflow/tensorflow:2.19.0",  # from 2.21 on, TensorFlow comes without it
        "command": ["sh", "-c", "cd && mkdir -p runs && exec tensorboard --logdir runs --host 127.0.0.1 --port {port}"],
        "gpus": 0,
        "port": 6006,
    },
    {
        "name": "Shell",
        "description": "PyTorch, for the terminal and SSH.",
        "image": "pytorch/pytorch:2.7.0-cuda12.6-cudnn9-runtime",
        "command": ["sleep", "infinity"],
    },
]


def upgrade() -> None:
    op.create_table(
        "templates",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("values", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_templates")),
        sa.UniqueConstraint("id", name=op.f("uq_templates_id")),
    )
    op.create_table(
        "ports",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("workload_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("keep_prefix", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["workload_id"], ["workloads.id"], name=op.f("fk_ports_workload_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ports")),
        sa.UniqueConstraint("workload_id", "number", name=op.f("uq_ports_workload_id_number")),
    )
    op.create_table(
        "port_shares",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("port_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=True),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["port_id"], ["ports.id"], name=op.f("fk_port_shares_port_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_port_shares_project_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_port_shares_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_port_shares")),
    )
    with op.batch_alter_table("port_shares", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_port_shares_port_id"), ["port_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_port_shares_project_id"), ["project_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_port_shares_user_id"), ["user_id"], unique=False)
    op.bulk_insert(
        sa.table("templates", sa.column("id"), sa.column("values", sa.JSON())),
        [{"id": secrets.token_hex(8), "values": values | {"skip_entrypoint": True}} for values in _FIRST_TEMPLATES],
    )

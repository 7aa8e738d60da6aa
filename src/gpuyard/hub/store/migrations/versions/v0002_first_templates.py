"""Add the first templates."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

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
    op.bulk_insert(
        sa.table("templates", sa.column("id"), sa.column("values", sa.JSON())),
        [{"id": secrets.token_hex(8), "values": values | {"skip_entrypoint": True}} for values in _FIRST_TEMPLATES],
    )

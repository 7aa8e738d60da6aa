"""What a task, a sweep and a schedule all ask for."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypedDict

from gpuyard.client.pools import Pool
from gpuyard.client.projects import Project
from gpuyard.client.servers import Server
from gpuyard.client.task_records import Task


class TaskOptions(TypedDict, total=False):
    """What is left out, or None, is the hub's default."""

    name: str | None
    env: Mapping[str, str] | None
    folder: str | os.PathLike[str] | None  # sent and frozen; the command runs in it
    code_id: str | None  # in place of `folder`: one that `hub.code.send` has sent
    gpus: int | None
    gpu_models: Sequence[str] | None
    gpu_share: float | None
    gpu_memory_mib: int | None
    mig_profile: str | None
    cpus: float | None
    memory_mib: int | None
    servers: int | None
    server: Server | str | None
    pool: Pool | str | None  # by default the first that has room
    project: Project | str | None
    home: bool | None
    root: bool | None
    time_limit_s: int | None
    priority: int | None
    urgent: bool | None
    preemptible: bool | None
    retries: int | None
    after: Sequence[Task | str] | None
    start_at: datetime | None  # one with no time zone is by this machine's clock

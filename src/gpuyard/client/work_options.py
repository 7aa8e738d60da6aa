"""What a container and a task can both ask for."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from gpuyard.client.pools import Pool
from gpuyard.client.projects import Project
from gpuyard.client.servers import Server


class WorkOptions(TypedDict, total=False):
    """What is left out, or None, is the hub's default."""

    name: str | None
    env: Mapping[str, str] | None
    gpus: int | None  # one, or what a container's template has
    gpu_models: Sequence[str] | None
    gpu_share: float | None
    gpu_memory_mib: int | None
    mig_profile: str | None
    cpus: float | None
    memory_mib: int | None
    server: Server | str | None
    pool: Pool | str | None  # by default the first that has room
    project: Project | str | None
    home: bool | None
    root: bool | None
    time_limit_s: int | None
    priority: int | None
    urgent: bool | None
    preemptible: bool | None

"""What a task, a sweep and a schedule all ask for."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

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


def body_of(
    image: str,
    command: Sequence[str] | None,
    options: TaskOptions,
    ids: Mapping[str, Callable[[Any], str]],
) -> dict[str, Any]:
    """`ids` turns a server, a pool, a project and a task into their ids. The folder is left to the caller."""
    if unknown := sorted(options.keys() - TaskOptions.__optional_keys__):
        raise TypeError(f"{unknown[0]} is not an option of a task")
    body: dict[str, Any] = {"image": image, "command": command or None, **options, "folder": None}
    body = {name: value for name, value in body.items() if value is not None}
    for name in body.keys() & {"command", "gpu_models", "after"}:
        if isinstance(body[name], str):
            raise TypeError(f"{name} is a list, such as [{body[name].partition(' ')[0]!r}]")
        body[name] = list(body[name])
    for name in body.keys() & {"server", "pool", "project"}:
        body[f"{name}_id"] = ids[name](body.pop(name))
    if "after" in body:
        body["after"] = list(map(ids["task"], body["after"]))
    if "env" in body:
        body["env"] = dict(body["env"])
    if "start_at" in body:
        body["start_at"] = body["start_at"].astimezone().isoformat()
    return body

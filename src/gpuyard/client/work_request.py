"""What a container and a task can both ask for, and the body of that request, with ids in place of names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from gpuyard.client.connection import Connection
from gpuyard.client.pools import Pool, Pools
from gpuyard.client.projects import Project, Projects
from gpuyard.client.servers import Server, Servers

Ids = dict[str, Callable[[Any], str]]  # by option: what gives the id of its value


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


def places(connection: Connection) -> Ids:
    return {
        "server": Servers(connection).id_of,
        "pool": lambda pool: Pools(connection).get(pool).id,
        "project": lambda project: Projects(connection).get(project).id,
    }


def body_of(
    image: str | None, command: Sequence[str] | None, options: Mapping[str, object], ids: Ids
) -> dict[str, Any]:
    body: dict[str, Any] = {"image": image, "command": command or None, **options}
    body = {name: value for name, value in body.items() if value is not None}
    if command and not isinstance(command, str):  # the hub reads text as a shell would
        body["command"] = list(command)
    for name in body.keys() & {"gpu_models", "after"}:
        if isinstance(body[name], str):
            raise TypeError(f"{name} is a list, such as [{body[name]!r}]")
        body[name] = list(body[name])
    for name in body.keys() & ids:
        body[f"{name}_id"] = ids[name](body.pop(name))
    if "env" in body:
        body["env"] = dict(body["env"])
    return body

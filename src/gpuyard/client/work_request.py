"""The body of a request for a container or a task, with ids in place of names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpuyard.client.connection import Connection
from gpuyard.client.pools import Pools
from gpuyard.client.projects import Projects
from gpuyard.client.servers import Servers

Ids = dict[str, Callable[[Any], str]]  # by option: what gives the id of its value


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
    for name in body.keys() & {"command", "gpu_models", "after"}:
        if isinstance(body[name], str):
            raise TypeError(f"{name} is a list, such as [{body[name].partition(' ')[0]!r}]")
        body[name] = list(body[name])
    for name in body.keys() & ids:
        body[f"{name}_id"] = ids[name](body.pop(name))
    if "env" in body:
        body["env"] = dict(body["env"])
    return body

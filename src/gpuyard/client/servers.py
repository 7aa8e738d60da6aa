"""Servers, their GPUs and their images."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import quote

from gpuyard.client.connection import Connection, Record
from gpuyard.client.errors import NotFound
from gpuyard.client.gpus import GpuStatistics
from gpuyard.client.health import Fault, Maintenance, Trouble
from gpuyard.client.lookup import find, may_be_id
from gpuyard.client.pools import AGENTS

_CLEAR_TIMEOUT_S = 600


class Problem(Record, frozen=True, kw_only=True):
    code: str
    detail: str


class Gpu(Record, frozen=True, kw_only=True):
    ordinal: int  # from 1
    health: str
    uuid: str | None = None
    name: str | None = None
    availability: str | None = None  # free, allocated, shared, mig, outside, cordoned or unavailable
    free_share: float | None = None
    owners: tuple[str, ...] = ()  # the users whose containers hold it
    outsider: str | None = None  # of outside work: its Unix user, its container or its namespace
    fault: Fault | None = None
    warnings: tuple[Fault, ...] = ()
    throttles: tuple[str, ...] = ()  # thermal, power
    maintenance: Maintenance | None = None
    container_count: int | None = None
    gpu_percent: float | None = None
    memory_total_mib: int | None = None
    memory_used_mib: int | None = None
    memory_free_mib: int | None = None
    memory_percent: float | None = None


GpuChoice = Gpu | int | str  # or its ordinal, or its UUID


class Host(Record, frozen=True, kw_only=True):
    hostname: str | None = None
    os: str | None = None
    kernel: str | None = None
    architecture: str | None = None
    cpu_model: str | None = None
    cpu_count: int | None = None
    memory_total_mib: int | None = None
    booted_at: datetime | None = None


class Docker(Record, frozen=True, kw_only=True):
    version: str
    api_version: str
    live_restore: bool = False


class _Sleep(Record, frozen=True, kw_only=True):
    asleep: bool = False


class Server(Record, frozen=True, kw_only=True):
    """An offline server keeps its last figures."""

    id: str
    name: str
    status: str  # online or offline
    pool_id: str = AGENTS
    pool_name: str | None = None
    watched: bool | None = None  # for a cluster's node: whether a watcher reports its figures
    ip_address: str | None = None
    last_online_at: datetime | None = None
    cpu_percent: float | None = None
    memory_percent: float | None = None
    disk_percent: float | None = None  # of the fullest disk that work depends on
    simulated: bool = False
    problems: tuple[Problem, ...] = ()
    troubles: tuple[Trouble, ...] = ()
    has_problem: bool = False  # other than being offline
    closed: str | None = None  # why it takes no new work
    warning_count: int = 0  # of the doctor's findings
    maintenance: Maintenance | None = None
    gpus: tuple[Gpu, ...] = ()
    power: _Sleep | None = None

    @property
    def asleep(self) -> bool:
        """It is switched off for being idle, and is woken when work needs it."""
        return bool(self.power and self.power.asleep)

    @property
    def in_cluster(self) -> bool:
        return self.pool_id != AGENTS

    def gpu(self, choice: GpuChoice) -> Gpu:
        text = str((choice.uuid or choice.ordinal) if isinstance(choice, Gpu) else choice).strip().lower()
        for gpu in self.gpus:
            if text == str(gpu.ordinal) or (gpu.uuid and text == gpu.uuid.lower()):
                return gpu
        hint = f"give a number from 1 to {len(self.gpus)}, or a UUID" if self.gpus else "it has none"
        raise NotFound(404, "no-such-gpu", f"{self.name} has no such GPU; {hint}.")


class ServerDetails(Server, frozen=True, kw_only=True):
    host: Host | None = None
    docker: Docker | None = None
    agent_version: str | None = None
    task_address: str | None = None  # where it meets the others in a task on several servers
    task_network_problem: str | None = None  # why it takes no part in such tasks
    joined_at: datetime | None = None


class ServerBrief(Record, frozen=True, kw_only=True):
    id: str
    name: str
    status: str
    pool_name: str | None = None
    gpu_models: tuple[str, ...] = ()
    gpu_count: int = 0
    free_gpu_count: int = 0


class LaggingAgent(Record, frozen=True, kw_only=True):
    server_id: str
    server_name: str
    status: str
    agent_version: str
    hub_version: str


class Image(Record, frozen=True, kw_only=True):
    """One tag of an image. An untagged image has neither repository nor tag."""

    id: str
    repository: str | None = None
    tag: str | None = None
    size_bytes: int | None = None
    created_at: datetime | None = None
    in_use: bool | None = None


class SparedImage(Record, frozen=True, kw_only=True):
    name: str
    reason_code: str
    reason: str


class ClearedImages(Record, frozen=True, kw_only=True):
    removed: tuple[str, ...]  # each `repository:tag`, or an id
    reclaimed_bytes: int
    spared: tuple[SparedImage, ...] = ()


def gpu_path(server: Server, choice: GpuChoice) -> str:
    gpu = server.gpu(choice)
    if gpu.uuid is None:
        raise NotFound(404, "no-such-gpu", f"GPU {gpu.ordinal} of {server.name} has never told its UUID.")
    return f"/servers/{server.id}/gpus/{quote(gpu.uuid, safe='')}"


class Servers:
    """Wherever a server is asked for, its name, its id or a `Server` will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, server: Server | str) -> ServerDetails:
        return self._connection.get(ServerDetails, self._path(server))

    def id_of(self, server: Server | str) -> str:
        if isinstance(server, Server):
            return server.id
        if may_be_id(server):
            with contextlib.suppress(NotFound):
                return self._connection.get(Server, f"/servers/{server}").id
        return self.ids_of([server])[0]

    def ids_of(self, servers: Sequence[Server | str]) -> list[str]:
        if isinstance(servers, str):
            raise TypeError(f"servers is a list, such as [{servers!r}]")
        fleet = self.briefs() if any(isinstance(server, str) for server in servers) else []
        return [
            (find("server", each, fleet, lambda one: [one.name]) if isinstance(each, str) else each).id
            for each in servers
        ]

    def briefs(self) -> list[ServerBrief]:
        """Without their GPUs' figures, so it is quick in a large fleet."""
        return list(self._connection.pages(ServerBrief, "/fleet"))

    def lagging(self) -> list[LaggingAgent]:
        """The agents that are older than the hub. They go on working."""
        return list(self._connection.pages(LaggingAgent, "/lagging-agents"))

    def rename(self, server: Server | str, name: str) -> Server:
        return self._connection.parse(Server, self._connection.request("PATCH", self._path(server), {"name": name}))

    def delete(self, server: Server | str) -> None:
        """Only an offline one. Its agent is revoked."""
        self._connection.request("DELETE", self._path(server))

    def gpus(self, server: Server | str) -> list[GpuStatistics]:
        rows = self._connection.json(self._connection.request("GET", f"{self._path(server)}/gpus"))
        return [self._connection.convert(GpuStatistics, row) for row in rows]

    def images(self, server: Server | str) -> list[Image]:
        return list(self._connection.pages(Image, f"{self._path(server)}/images"))

    def clear_images(
        self, server: Server | str, *, dry_run: bool = True, only: Sequence[str] | None = None
    ) -> ClearedImages:
        """Delete the images that nothing needs. Pass a dry run's `removed` as `only`, and nothing else can go."""
        body = {"dry_run": dry_run, "only": None if only is None else list(only)}
        path = f"{self._path(server)}/images/prune"
        answer = self._connection.request("POST", path, body, timeout_s=_CLEAR_TIMEOUT_S)
        return self._connection.parse(ClearedImages, answer)

    def list(self) -> list[Server]:
        return list(self._connection.pages(Server, "/servers"))

    def _path(self, server: Server | str) -> str:
        return f"/servers/{self.id_of(server)}"

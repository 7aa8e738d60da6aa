"""The whole fleet at a glance."""

from datetime import datetime

from gpuyard.client.connection import Record
from gpuyard.client.health import Trouble
from gpuyard.client.work import Work


class Model(Record, frozen=True, kw_only=True):
    name: str | None
    memory_total_mib: int | None
    total: int
    free: int
    most_free_on_one_server: int


class FreeMig(Record, frozen=True, kw_only=True):
    profile: str
    count: int  # if no other profile were asked for


class Holder(Record, frozen=True, kw_only=True):
    name: str | None  # a gpuyard user; with `outside`, as a Gpu's `outsider`; None if unknown
    outside: bool
    gpus: float  # a MIG instance counts as its part of a GPU
    containers: int
    tasks: int = 0
    servers: tuple[str, ...]


class Idle(Work, frozen=True, kw_only=True):
    server_id: str
    server_name: str
    gpus: int
    idle_s: int


class Waiting(Work, frozen=True, kw_only=True):
    gpus: int
    gpu_share: float | None = None
    gpu_memory_mib: int | None = None
    mig_profile: str | None = None
    since: datetime
    reason: str | None = None
    estimated_start: datetime | None = None


class MapServer(Record, frozen=True, kw_only=True):
    id: str
    name: str
    online: bool
    states: tuple[str, ...]  # one for each GPU, in order
    gpu_percents: tuple[int | None, ...]


class Checklist(Record, frozen=True, kw_only=True):
    step: str  # the next one: add-server, mend-server or start-container
    server_id: str | None = None  # the one to mend
    server_name: str | None = None
    hindrance: str | None = None
    gpus: int = 0  # what the first container can have now


class Overview(Record, frozen=True, kw_only=True):
    """The lists of troubles, holders, idle and waiting work hold the first 200; their counts tell the rest."""

    at: datetime
    server_count: int
    online_count: int
    simulated_count: int
    gpu_counts: dict[str, int]  # by state
    models: tuple[Model, ...]
    free_mig: tuple[FreeMig, ...]
    troubles: tuple[Trouble, ...]
    trouble_count: int
    holders: tuple[Holder, ...]
    holder_count: int
    idle: tuple[Idle, ...]
    idle_count: int
    waiting: tuple[Waiting, ...]
    waiting_count: int
    map: tuple[MapServer, ...]
    checklist: Checklist | None = None  # until a container has run

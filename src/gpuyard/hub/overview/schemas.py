from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer
from gpuyard.hub.health.troubles import Trouble
from gpuyard.hub.workloads.schemas import Work

# `idle` is allocated but unused. `unavailable` is a healthy GPU whose server takes no work, or a display board.
# `held` runs nothing, but is booked now, or kept for a request that waits.
CellState = Literal[
    "free",
    "held",
    "allocated",
    "idle",
    "shared",
    "mig",
    "outside",
    "cordoned",
    "unavailable",
    "broken",
    "offline",
    "asleep",
]


class Model(Answer):
    name: str | None
    memory_total_mib: int | None
    total: int = 0
    free: int = 0
    most_free_on_one_server: int = 0


class FreeMig(Answer):
    profile: str
    count: int = Field(description="How many could start now, if no other profile were asked for.")


class Holder(Answer):
    name: str | None = Field(description="A gpuyard user; with `outside`, as a GPU's `outsider`; null if unknown.")
    outside: bool
    gpus: float = Field(default=0, description="A share or a MIG instance counts as its part of a GPU.")
    containers: int = 0
    tasks: int = Field(default=0, description="One on several servers counts for each.")
    servers: list[str] = Field(default_factory=list)


class Idle(Work):
    server_id: str
    server_name: str
    gpus: int = Field(description="How many of its GPUs are idle.")
    idle_s: int


class Waiting(Work):
    gpus: int = Field(description="On all its servers together.")
    gpu_share: float | None
    gpu_memory_mib: int | None
    mig_profile: str | None
    since: datetime
    reason: str | None
    estimated_start: datetime | None


class MapServer(Answer):
    id: str
    name: str
    online: bool
    states: list[CellState] = Field(description="One for each GPU, in order.")
    gpu_percents: list[int | None]


class Checklist(Answer):
    step: Literal["add-server", "mend-server", "start-container"] = Field(description="Those before it are done.")
    server_id: str | None = Field(default=None, description="The server to mend.")
    server_name: str | None = None
    hindrance: str | None = Field(default=None, description="Why that server cannot run the first container.")
    gpus: int = Field(default=0, description="What the first container can have now: 1, or 0 where none is free.")


class Overview(Answer):
    """The lists of troubles, holders, idle and waiting work hold the first 200; their counts tell the rest."""

    at: datetime
    server_count: int
    online_count: int
    simulated_count: int
    gpu_counts: dict[CellState, int]
    models: list[Model]
    free_mig: list[FreeMig]
    troubles: list[Trouble]
    trouble_count: int
    holders: list[Holder]
    holder_count: int
    idle: list[Idle]
    idle_count: int
    waiting: list[Waiting] = Field(description="In the order of turns.")
    waiting_count: int
    map: list[MapServer]
    checklist: Checklist | None = Field(None, description="Null once a container has run, or it is dismissed.")

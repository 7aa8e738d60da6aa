"""What the hub says of a task."""

from datetime import datetime

from gpuyard.client.connection import Record
from gpuyard.client.containers import Mount, Pull
from gpuyard.client.load import Load
from gpuyard.client.previews import AskedSize


class Used(Record, frozen=True, kw_only=True):
    mean: Load
    peak: Load
    busy_gpus: int | None = None


class Run(Record, frozen=True, kw_only=True):
    """One attempt on one server."""

    id: str
    attempt: int
    rank: int
    state: str  # queued, starting, running, stopping, stopped or failed
    reason: str | None = None
    server_id: str | None = None
    server_name: str | None = None
    gpu_uuids: tuple[str, ...] = ()
    exit_code: int | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    given: Load | None = None
    used: Used | None = None


class Advice(Record, frozen=True, kw_only=True):
    field: str  # an option of `submit`
    value: float | None = None
    text: str


class Task(AskedSize, frozen=True, kw_only=True):
    id: str
    name: str
    owner: str
    image: str
    state: str  # queued, starting, running, cancelling, succeeded, failed, cancelled; unknown while a server is offline
    reason: str | None = None
    reason_code: str | None = None
    estimated_start: datetime | None = None
    no_estimate_reason: str | None = None  # why there is no estimated_start
    command: tuple[str, ...] | None = None
    env: dict[str, str] | None = None
    code_id: str | None = None
    pool_id: str | None = None  # the one asked for
    assigned_pool_id: str | None = None
    pool_name: str | None = None
    server_id: str | None = None  # the one asked for
    project_id: str | None = None
    project_name: str | None = None
    home: bool = False
    root: bool = False
    mounts: tuple[Mount, ...] = ()
    time_limit_s: int | None = None
    priority: int = 0
    urgent: bool = False
    preemptible: bool = False
    retries: int = 0
    after: tuple[str, ...] = ()  # ids
    start_at: datetime | None = None
    sweep_id: str | None = None
    parameters: dict[str, str] | None = None
    schedule_id: str | None = None
    attempt: int = 0  # the number of its latest; 0 until it joins the queue
    runs: tuple[Run, ...] = ()  # of its last 20 attempts
    advice: tuple[Advice, ...] = ()
    no_advice: str | None = None  # why one that succeeded has none
    assigned_server_id: str | None = None  # of rank 0, as are the next three
    server_name: str | None = None
    gpu_uuids: tuple[str, ...] = ()
    docker_id: str | None = None
    pull: Pull | None = None
    exit_code: int | None = None
    simulated: bool = False
    created_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.state in ("succeeded", "failed", "cancelled")

    @property
    def latest_runs(self) -> list[Run]:
        return [run for run in self.runs if run.attempt == self.attempt]

from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuyard.gpu.reading import Health, Throttle
from gpuyard.gpu.statistics import Power, Temperature, Utilization
from gpuyard.hub.api.fields import Answer, Body, Name
from gpuyard.hub.health.schemas import Fault, Maintenance
from gpuyard.hub.health.troubles import Trouble
from gpuyard.hub.power.status import PowerStatus
from gpuyard.scheduler.model import Availability


class ServerChange(Body):
    name: Name


class Problem(Answer):
    code: str
    detail: str


class ServerGpu(Answer):
    ordinal: int
    uuid: str | None
    name: str | None
    health: Health
    fault: Fault | None
    warnings: list[Fault]
    throttles: list[Throttle]
    availability: Availability
    free_share: float = Field(description="The part of it that a new share could have now, from 0 to 1.")
    maintenance: Maintenance | None
    owners: list[str] = Field(description="The users whose containers hold it.")
    outsider: str | None = Field(description="Of outside work: its Unix user, its container or its namespace.")
    container_count: int | None
    gpu_percent: int | None
    memory_total_mib: int | None
    memory_used_mib: int | None
    memory_free_mib: int | None
    memory_percent: float | None


class Server(Answer):
    """An offline server keeps its last figures, for as long as the hub runs."""

    id: str
    name: str
    ip_address: str | None
    status: Literal["online", "offline"]
    last_online_at: datetime | None
    cpu_percent: float | None
    memory_percent: float | None
    disk_percent: float | None = Field(description="Of the fullest disk that work depends on.")
    simulated: bool
    pool_id: str
    pool_name: str
    watched: bool | None = Field(description="Of a Kubernetes node: whether an agent sends its figures.")
    problems: list[Problem] = Field(description="What it lacks: a driver, Docker or isolation.")
    troubles: list[Trouble] = Field(description="What has gone wrong, with its cure. Each raises an alert.")
    has_problem: bool = Field(description="A problem, a trouble or a GPU's fault; not being offline.")
    closed: str | None = Field(description="Why it takes no new work, in a sentence.")
    warning_count: int = Field(description="Of the doctor's findings.")
    maintenance: Maintenance | None
    power: PowerStatus
    gpus: list[ServerGpu]


class Host(Answer):
    hostname: str
    os: str | None
    kernel: str | None
    architecture: str | None
    cpu_model: str | None
    cpu_count: int | None
    memory_total_mib: int | None
    booted_at: datetime | None


class Docker(Answer):
    version: str
    api_version: str
    live_restore: bool


class ServerDetails(Server):
    host: Host | None
    docker: Docker | None
    agent_version: str | None
    task_address: str | None = Field(description="Where it meets the others in a task on several servers.")
    task_network_problem: str | None = Field(description="Why it takes no part in such tasks.")
    joined_at: datetime


class GpuProcess(Answer):
    pid: int
    process_name: str | None
    type: str | None
    used_memory: int | None
    user: str | None
    container_id: str | None
    command: str | None  # only for admins and its owner
    owner: str | None = None  # the gpuyard user in whose container it runs
    container_name: str | None = None  # also of one that was started by hand


class GpuStatistics(Answer):
    """What `gpuyard smi --json` prints on that server."""

    id: int | None
    index: int
    uuid: str | None
    device_uuid: str | None = Field(default=None, description="The driver's, where `uuid` is a Kubernetes node's slot.")
    name: str | None
    driver: str | None
    cuda: str | None
    health: Health
    utilization: Utilization
    processes: list[GpuProcess] | None
    temperature: Temperature
    power: Power
    sampled_at: datetime | None

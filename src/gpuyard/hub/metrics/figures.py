"""The metrics, in base units. A figure that is unknown has no sample, and an offline server's figures are unknown."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard import __version__
from gpuyard.gpu.reading import GpuReading, Throttle
from gpuyard.hub.alerts.tables import Alert, Channel
from gpuyard.hub.health.troubles import Kind
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.metrics.text import gauge, labels
from gpuyard.hub.tasks.states import UNENDED
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.workloads.states import HOLDING, State
from gpuyard.hub.workloads.tables import Workload
from gpuyard.scheduler.model import Availability

MIB = 2**20

# Name, help, how to read it, and the factor that makes its base unit.
_GPU_FIGURES: tuple[tuple[str, str, Callable[[GpuReading], float | None], float], ...] = (
    ("gpu_utilization_ratio", "The part of the time that the GPU was busy.", lambda gpu: gpu.gpu_percent, 1 / 100),
    ("gpu_memory_used_bytes", "Without what the driver reserves.", lambda gpu: gpu.memory_used_mib, MIB),
    ("gpu_memory_usable_bytes", "The total less what the driver reserves.", lambda gpu: gpu.memory_usable_mib, MIB),
    ("gpu_temperature_celsius", "The temperature of the GPU's chip.", lambda gpu: gpu.temperature_c, 1),
    ("gpu_power_watts", "What the GPU draws.", lambda gpu: gpu.power_w, 1),
    ("gpu_power_limit_watts", "The most that the GPU may draw.", lambda gpu: gpu.power_limit_w, 1),
    ("gpu_healthy", "1 if the GPU is ok; 0 if it is lost, unresponsive or faulty.", lambda gpu: gpu.health == "ok", 1),
)


@dataclass(frozen=True)
class Counts:
    containers: Mapping[str, int]  # by state
    tasks: Mapping[str, int]  # those that have not ended, by state
    alerts: Mapping[str, int]  # the open ones, by kind
    failing_channels: int


def count(db: Session, fleet: Fleet) -> Counts:
    containers = Counter(dict.fromkeys((*get_args(State), "unknown"), 0))
    where = (Workload.state, Workload.assigned_server_id)
    for state, server_id, number in db.execute(
        select(*where, func.count()).where(Workload.deleted_at.is_(None), Workload.task_id.is_(None)).group_by(*where)
    ):
        server = fleet.find(server_id)
        containers["unknown" if state in HOLDING and server and not server.online else state] += number
    tasks = dict.fromkeys(sorted(UNENDED), 0) | dict(
        db.execute(select(Task.state, func.count()).where(Task.state.in_(UNENDED)).group_by(Task.state)).all()
    )
    tasks["queued"] += tasks.pop("held")
    alerts = dict.fromkeys(get_args(Kind), 0)
    for kind, number in db.execute(
        select(Alert.kind, func.count()).where(Alert.ended_at.is_(None)).group_by(Alert.kind)
    ):
        alerts[kind] = number
    return Counts(
        containers,
        {str(state): number for state, number in tasks.items()},
        alerts,
        db.execute(select(func.count(Channel.last_error))).scalar_one(),
    )


def families(servers: Sequence[LiveServer], counts: Counts) -> Iterator[bytes]:
    """One at a time, so that a large fleet's samples are never all in memory."""
    yield gauge("build_info", "The hub's version.", [(labels(version=__version__), 1)])
    yield from _of_servers(servers)
    yield from _of_gpus(servers)
    yield gauge("containers", "Containers, by state.", _by("state", counts.containers))
    yield gauge("tasks", "Tasks that have not ended, by state.", _by("state", counts.tasks))
    yield gauge("alerts", "Open alerts, by kind.", _by("kind", counts.alerts))
    yield gauge("alert_channels_failing", "Channels whose last message failed.", [("", counts.failing_channels)])


def _of_servers(servers: Sequence[LiveServer]) -> Iterator[bytes]:
    named = [(labels(server=server.name), server) for server in servers]
    loads = [(name, server.report.load) for name, server in named if server.online and server.report]
    yield gauge("server_online", "1 if its agent reports.", [(name, server.online) for name, server in named])
    cpu = [(name, load.cpu_percent) for name, load in loads]
    yield gauge("server_cpu_ratio", "The part of the CPUs in use.", cpu, 1 / 100)
    memory = [(name, load.memory_percent) for name, load in loads]
    yield gauge("server_memory_ratio", "The part of the main memory in use.", memory, 1 / 100)
    disks = {
        labels(server=server.name, path=disk.path): disk
        for server in servers
        if server.online
        for disk in server.checkup.disks
    }
    used = [(name, disk.used_bytes) for name, disk in disks.items()]
    yield gauge("server_disk_used_bytes", "Of a file system that work depends on.", used)
    free = [(name, disk.free_bytes) for name, disk in disks.items()]
    yield gauge("server_disk_free_bytes", "Without what is reserved for root.", free)


def _of_gpus(servers: Sequence[LiveServer]) -> Iterator[bytes]:
    gpus = [
        (
            labels(server=server.name, gpu=str(ordinal), uuid=server.device_uuid(gpu.uuid) or ""),
            server,
            gpu,
            availability,
        )
        for server in servers
        for ordinal, (gpu, availability) in enumerate(server.gpu_states(), 1)
    ]
    info = ((f"{name},{labels(model=gpu.name or '', driver=gpu.driver or '')}", 1) for name, _, gpu, _ in gpus)
    yield gauge("gpu_info", "One for each GPU, its server online or not.", info)
    states = Counter((gpu.name or "", availability) for *_, gpu, availability in gpus)
    numbers = (
        (labels(model=model, availability=state), states[model, state])
        for model in sorted({model for model, _ in states})
        for state in get_args(Availability)
    )
    yield gauge("gpus", "GPUs, by model and by whether they could take work.", numbers)
    live = [(name, gpu) for name, server, gpu, _ in gpus if server.online]
    for figure, meaning, read, factor in _GPU_FIGURES:
        yield gauge(figure, meaning, ((name, read(gpu)) for name, gpu in live), factor)
    causes = get_args(Throttle)
    slowed = ((f"{name},{labels(cause=cause)}", 1) for name, gpu in live for cause in causes if cause in gpu.throttles)
    yield gauge("gpu_throttled", "1 while the GPU is slowed down for this cause; otherwise absent.", slowed)


def _by(label: str, numbers: Mapping[str, int]) -> list[tuple[str, int]]:
    return [(labels(**{label: value}), number) for value, number in numbers.items()]

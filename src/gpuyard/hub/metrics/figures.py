"""The metrics, in base units. A figure that is unknown has no sample, and an offline server's figures are unknown."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import get_args

from prometheus_client import Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard import __version__
from gpuyard.gpu.reading import GpuReading, Throttle
from gpuyard.hub.alerts.tables import Alert, Channel
from gpuyard.hub.health.troubles import Kind
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.tasks.states import UNENDED
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.workloads.states import HOLDING, State
from gpuyard.hub.workloads.tables import Workload
from gpuyard.scheduler.model import Availability

Labels = dict[str, str]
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


class Figures(Collector):
    def __init__(self, servers: list[LiveServer], counts: Counts) -> None:
        self._servers = servers
        self._counts = counts

    def collect(self) -> Iterator[Metric]:
        """One family at a time, so that a large fleet's samples are never all in memory."""
        counts = self._counts
        yield _gauge("build_info", "The hub's version.", [({"version": __version__}, 1)])
        yield from self._of_servers()
        yield from self._of_gpus()
        yield _gauge("containers", "Containers, by state.", _by("state", counts.containers))
        yield _gauge("tasks", "Tasks that have not ended, by state.", _by("state", counts.tasks))
        yield _gauge("alerts", "Open alerts, by kind.", _by("kind", counts.alerts))
        yield _gauge("alert_channels_failing", "Channels whose last message failed.", [({}, counts.failing_channels)])

    def _of_servers(self) -> Iterator[Metric]:
        servers = [({"server": server.name}, server) for server in self._servers]
        loads = [(labels, s.report.load) for labels, s in servers if s.online and s.report]
        yield _gauge("server_online", "1 if its agent reports.", [(labels, s.online) for labels, s in servers])
        cpu = [(labels, load.cpu_percent) for labels, load in loads]
        yield _gauge("server_cpu_ratio", "The part of the CPUs in use.", cpu, 1 / 100)
        memory = [(labels, load.memory_percent) for labels, load in loads]
        yield _gauge("server_memory_ratio", "The part of the main memory in use.", memory, 1 / 100)
        disks = [
            (labels | {"path": path}, disk)
            for labels, server in servers
            if server.online
            for path, disk in {disk.path: disk for disk in server.checkup.disks}.items()
        ]
        used = [(labels, disk.used_bytes) for labels, disk in disks]
        yield _gauge("server_disk_used_bytes", "Of a file system that work depends on.", used)
        free = [(labels, disk.free_bytes) for labels, disk in disks]
        yield _gauge("server_disk_free_bytes", "Without what is reserved for root.", free)

    def _of_gpus(self) -> Iterator[Metric]:
        gpus = [
            ({"server": server.name, "gpu": str(ordinal), "uuid": gpu.uuid or ""}, server, gpu)
            for server in self._servers
            for ordinal, gpu in enumerate(server.gpus, 1)
        ]
        info = ((labels | {"model": gpu.name or "", "driver": gpu.driver or ""}, 1) for labels, _, gpu in gpus)
        yield _gauge("gpu_info", "One for each GPU, its server online or not.", info)
        states = Counter((gpu.name or "", server.availability(gpu)) for _, server, gpu in gpus)
        numbers = (
            ({"model": model, "availability": state}, states[model, state])
            for model in sorted({model for model, _ in states})
            for state in get_args(Availability)
        )
        yield _gauge("gpus", "GPUs, by model and by whether they could take work.", numbers)
        live = [(labels, gpu) for labels, server, gpu in gpus if server.online]
        for name, meaning, read, factor in _GPU_FIGURES:
            yield _gauge(name, meaning, [(labels, read(gpu)) for labels, gpu in live], factor)
        slowed = (
            (labels | {"cause": cause}, 1)
            for labels, gpu in live
            for cause in get_args(Throttle)
            if cause in gpu.throttles
        )
        yield _gauge("gpu_throttled", "1 while the GPU is slowed down for this cause; otherwise absent.", slowed)


def _by(label: str, numbers: Mapping[str, int]) -> list[tuple[Labels, int]]:
    return [({label: value}, number) for value, number in numbers.items()]


def _gauge(name: str, meaning: str, samples: Iterable[tuple[Labels, float | None]], factor: float = 1) -> Metric:
    metric = Metric(f"gpuyard_{name}", meaning, "gauge")
    for labels, value in samples:
        if value is not None:
            metric.add_sample(metric.name, labels, round(value * factor, 4))
    return metric

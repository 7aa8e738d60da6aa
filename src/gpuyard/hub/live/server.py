"""One server as it is now: its record in the database, joined with what its agent last said."""

import operator
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, TypeVar, cast

from gpuyard.gpu.reading import GpuReading, MigInstance
from gpuyard.gpu.topology import Neighbours
from gpuyard.hub.errors import Conflict, NotFound
from gpuyard.hub.gangs.support import gang_support
from gpuyard.hub.live.alike import with_shared_parts
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.outside import has_outside_work, outside_processes
from gpuyard.hub.live.readings import readings_of
from gpuyard.hub.live.records import Holding, ServerRecord
from gpuyard.hub.live.work import EngineContents, OwnWork
from gpuyard.hub.power.status import PowerStatus
from gpuyard.hub.store.base import now
from gpuyard.protocol.cuda import Driver
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.health import Finding, clock_finding
from gpuyard.protocol.link import Checkup, Hello, Inventory, Report, Statuses
from gpuyard.protocol.load import BUSY_FROM_PERCENT, Load
from gpuyard.protocol.workloads import ContainerSpec, MigPlacement
from gpuyard.scheduler import model
from gpuyard.scheduler.model import WHOLE, Availability
from gpuyard.scheduler.slices import Slices

_IDLE = frozenset(range(BUSY_FROM_PERCENT))
CLOCK_SAMPLES = 10
HOT_C = 90  # many boards run at 83 °C for years; those that slow down sooner say so themselves
T = TypeVar("T")
_OF_ROOM = operator.attrgetter(
    *("uuid", "index", "name", "driver", "cuda", "health", "allocatable"),
    *("memory_total_mib", "memory_reserved_mib", "mig_enabled"),
)
_STANDING = operator.attrgetter(
    *("record", "online", "is_arriving", "power", "changing_mode", "hello"),
    *("room", "has_heat", "inventory", "contents", "work", "checkup"),
)
_UNKNOWN_POWER = PowerStatus()


def is_hot(gpu: GpuReading) -> bool:
    return (gpu.temperature_c or 0) >= HOT_C or "thermal" in gpu.throttles


class LiveServer:
    """Other threads read this without a lock, so each attribute is replaced whole and never changed in place.

    All in which a Kubernetes node differs is in `LiveNode`.
    """

    has_agent = True
    absence: str | None = None  # why it is offline, where that is known

    def __init__(self, record: ServerRecord) -> None:
        self.record = record
        self.link: Link | None = None
        self.online = False
        self.is_arriving = False  # its first time online is being stored, and it is not online until then
        self.heard_at: datetime | None = None
        self.hello: Hello | None = None
        self.report: Report | None = None
        self.inventory: Inventory | None = None
        self.checkup = Checkup(findings=())
        self.work = OwnWork()
        self.contents = EngineContents()
        self.power = _UNKNOWN_POWER
        self.changing_mode: frozenset[str] = frozenset()  # the UUIDs of GPUs whose MIG mode is being set
        self.idle_since_s: dict[str | None, float] = {}  # of the GPUs that running containers hold and do not use
        self.room: int | None = None  # see `room_with`; it is replaced only when it differs
        self.has_heat = False
        self._derived: tuple[tuple[object, ...], dict[object, Any]] = _STANDING(self), {}
        self._clock_samples_s: list[float] = []

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name

    def room_with(self, report: Report | None) -> int:
        """A hash of all but its figures: what the ledger keeps of each GPU, and what bears on what fits."""
        gpus, work = readings_of(self.record, report), self.work
        outside = [has_outside_work(gpu, work.container_ids, work.thousandths[gpu.uuid]) for gpu in gpus]
        instances = [(gpu.index, each.uuid) for gpu in gpus for each in gpu.mig_instances]
        return hash((*map(_OF_ROOM, gpus), *outside, *instances, report and report.gpu_problem))

    def take_report(self, report: Report, room: int) -> None:
        self._clock_samples_s = [(report.at - now()).total_seconds(), *self._clock_samples_s[: CLOCK_SAMPLES - 1]]
        if unused := [gpu.uuid for gpu in report.gpus if gpu.gpu_percent in _IDLE and gpu.uuid in self.work.running_on]:
            self.idle_since_s = {uuid: self.idle_since_s.get(uuid) or time.monotonic() for uuid in unused}
        elif self.idle_since_s:
            self.idle_since_s = {}
        self.report, self.has_heat = report, any(map(is_hot, report.gpus))
        self._note(room)

    def _note(self, room: int) -> None:
        if room != self.room:
            self.room = room

    def take_inventory(self, inventory: Inventory) -> None:
        inventory = with_shared_parts(inventory)
        self.contents, self.inventory = EngineContents.of(inventory), inventory
        self._derived = _STANDING(self), {}  # which would keep the last one in memory

    def take_statuses(self, statuses: Statuses) -> None:
        self.work = self.work.followed_by(statuses, self.gpus)
        self.idle_since_s = {uuid: since for uuid, since in self.idle_since_s.items() if uuid in self.work.running_on}
        self._note(self.room_with(self.report))

    @property
    def watched(self) -> bool | None:
        """Of a node: whether an agent sends its figures."""
        return None

    def require_agent(self, lack: str) -> None:
        """`lack` says what a node is without."""

    def require_link(self) -> Link:
        if self.link is None or not self.online:
            away = "asleep" if self.power.asleep else "offline"
            raise Conflict("server-offline", f"{self.name} is {away}; try again once it is back.")
        return self.link

    @property
    def gpus(self) -> Sequence[GpuReading]:
        return readings_of(self.record, self.report)

    def gpu(self, uuid: str) -> GpuReading:
        gpu = next((gpu for gpu in self.gpus if gpu.uuid == uuid), None)
        if gpu is None:
            raise NotFound("no-such-gpu", f"{self.name} has no GPU with that UUID.")
        return gpu

    def device_uuid(self, uuid: str | None) -> str | None:
        """The driver's name for it. It differs on a Kubernetes node."""
        return uuid

    def readings_by_device(self) -> Sequence[GpuReading]:
        return self.report.gpus if self.report else ()

    def gpu_label(self, uuid: str) -> str:
        """As the Server page counts."""
        return f"GPU {[gpu.uuid for gpu in self.gpus].index(self.gpu(uuid).uuid) + 1} of {self.name}"

    @property
    def gpu_problem(self) -> Problem | None:
        """A machine that the doctor finds built without GPUs lacks no driver."""
        problem = self.report.gpu_problem if self.report else None
        if problem and not self.gpus and any(finding.code == "no-gpu" for finding in self.checkup.findings):
            return None
        return problem

    @property
    def problems(self) -> list[Problem]:
        found = [self.gpu_problem]
        found += [self.inventory.docker_problem, self.inventory.isolation_problem] if self.inventory else []
        return [problem for problem in found if problem]

    @property
    def clock_ahead_s(self) -> float | None:
        # A report is never early, so the one that took least time tells the most about the clock.
        return max(self._clock_samples_s, default=None)

    @property
    def findings(self) -> list[Finding]:
        return [*self.checkup.findings, clock_finding(self.clock_ahead_s or 0)]

    @property
    def closed(self) -> str | None:
        """Why it takes no work at all, worded to follow its name."""
        if self.power.asleep or self.power.wake_failed:
            return self.power.closed
        if not self.online:
            return "is offline"
        if not (self.inventory and self.inventory.docker):
            return "has no working Docker"
        if self.record.is_cordoned():
            return "is closed for maintenance"
        for finding in self.checkup.findings:
            if finding.blocks == "all-work":
                return (
                    "has a disk that is nearly full" if finding.check == "disk" else f"fails its {finding.check} check"
                )
        return self.power.closed

    @property
    def blocks_gpu_work(self) -> bool:
        return any(finding.blocks for finding in self.checkup.findings)

    def is_held(self, gpu: GpuReading) -> bool:
        record = self.record.gpus.get(gpu.uuid or "")
        return bool(record and record.allocated) or gpu.uuid in self.work.held

    def has_outside_work(self, gpu: GpuReading) -> bool:
        return has_outside_work(gpu, self.work.container_ids, self.work.thousandths[gpu.uuid])

    def outsider(self, gpu: GpuReading) -> str | None:
        """The Unix user of its largest outside process. Most containers run as root, so there the name says more."""
        processes = outside_processes(gpu, self.work.container_ids)
        if (largest := max(processes, key=lambda each: each.used_memory_mib or 0, default=None)) is None:
            return None
        is_anonymous = largest.user in (None, "root") or str(largest.user).isdigit()
        return (is_anonymous and self.container_name(largest.container_id)) or largest.user

    def container_name(self, docker_id: str | None) -> str | None:
        """Docker's name for it."""
        containers = self.inventory.containers if self.inventory and docker_id else ()
        return next((container.name for container in containers if container.id == docker_id), None)

    def availability(self, gpu: GpuReading) -> Availability:
        held = self.is_held(gpu)
        if held and not gpu.mig_enabled:
            record = self.record.gpus.get(gpu.uuid or "")
            if not (record and record.allocated):
                return "outside"
            return "shared" if self._takes_more_shares(gpu) else "allocated"
        if not gpu.mig_enabled and self.has_outside_work(gpu):
            return "outside"
        if self.record.is_cordoned(gpu.uuid):
            return "allocated" if held else "cordoned"
        if not self._in_service(gpu):
            return "allocated" if held else "unavailable"
        return "mig" if gpu.mig_enabled else "free"

    def held_thousandths(self, gpu: GpuReading) -> int:
        """By the ledger or by the agent, whichever knows of more."""
        record = self.record.gpus.get(gpu.uuid or "")
        return max(record.allocated if record else 0, self.work.thousandths.get(gpu.uuid, 0))

    def free_share(self, gpu: GpuReading, availability: Availability) -> float:
        return (WHOLE - self.held_thousandths(gpu)) / WHOLE if availability in ("free", "shared") else 0.0

    def limits_of(self, spec: ContainerSpec) -> Load:
        gpus = [gpu for gpu in self.gpus if gpu.uuid in spec.gpu_uuids]
        sizes = [spec.share.memory_mib] if spec.share else [gpu.memory_usable_mib for gpu in gpus]
        if spec.mig:
            sizes = [
                each.memory_mib for gpu in gpus for each in self.slices(gpu).profiles if each.name == spec.mig.profile
            ]
        return Load(cpus=spec.cpus, memory_mib=spec.memory_mib, gpu_memory_mib=min(filter(None, sizes), default=None))

    def _takes_more_shares(self, gpu: GpuReading) -> bool:
        return (
            self.held_thousandths(gpu) < WHOLE
            and self._in_service(gpu)
            and not self.record.is_cordoned(gpu.uuid)
            and not self.has_outside_work(gpu)
        )

    def _in_service(self, gpu: GpuReading) -> bool:
        return (
            gpu.health == "ok"
            and gpu.allocatable
            and gpu.uuid in self.record.gpus
            and gpu.uuid not in self.changing_mode
            and not self.blocks_gpu_work
            and self.closed is None
        )

    def mig_instances(self, gpu: GpuReading) -> list[MigInstance]:
        return [instance for instance in gpu.mig_instances if instance.uuid not in self.work.ended_mig_uuids]

    def slices(self, gpu: GpuReading) -> Slices:
        """Taken is whatever the ledger, the agent or the driver says is. Of an unknown placement, that is all."""
        profiles = self.inventory.mig_profiles.get(gpu.uuid or "", ()) if self.inventory else ()
        whole = MigPlacement(profile="", slice_start=0, slice_count=Slices(profiles).size)
        taken = {holding.mig for holding in self.record.holdings if gpu.uuid in holding.gpu_uuids}
        taken |= self.work.held.get(gpu.uuid, set())
        taken |= {
            MigPlacement(profile=each.profile or "", slice_start=each.slice_start, slice_count=each.slice_count)
            if each.slice_start is not None and each.slice_count
            else None
            for each in self.mig_instances(gpu)
        }
        return Slices(profiles, frozenset(placement or whole for placement in taken))

    def neighbours(self, uuid: str) -> Neighbours:
        return (self.inventory and self.inventory.topology.get(uuid)) or Neighbours()

    def container_count(self, gpu: GpuReading) -> int | None:
        """The running containers that were given this GPU or have a process on it, whoever started them."""
        if self.inventory is None:
            return None
        using = {process.container_id for process in gpu.processes or () if process.container_id}
        return len(using.union(self.contents.containers_by_gpu.get(gpu.uuid, ())))

    def derived(self, make: Callable[["LiveServer"], T]) -> T:
        """`make(self)`, remembered until more changes than a report's figures. So `make` must read none of those."""
        while True:
            standing, made = self._derived
            if not all(map(operator.is_, standing, present := _STANDING(self))):
                self._derived = present, {}
            elif make in made:
                return cast(T, made[make])
            else:
                made[make] = make(self)  # and round again, as another thread may have changed something meanwhile

    def gpu_states(self) -> list[tuple[GpuReading, Availability]]:
        """For whatever goes through the whole fleet."""
        known = self.derived(LiveServer._availabilities)
        return [(gpu, known.get(gpu.uuid) or self.availability(gpu)) for gpu in self.gpus]

    def _availabilities(self) -> dict[str | None, Availability]:
        return {gpu.uuid: self.availability(gpu) for gpu in self.gpus if gpu.uuid}

    def with_holdings(self) -> tuple[model.Server, tuple[Holding, ...]]:
        """As the scheduler sees it, and the work that those figures include."""
        return self.derived(LiveServer._with_holdings)

    def _with_holdings(self) -> tuple[model.Server, tuple[Holding, ...]]:
        return self.for_scheduler(), self.record.holdings

    def _is_withdrawn(self, gpu: GpuReading) -> bool:
        return self.is_held(gpu) and (self.record.is_cordoned(gpu.uuid) or not self._in_service(gpu))

    def for_scheduler(self) -> model.Server:
        record, driver = self.record, Driver.of(self.gpus)
        return model.Server(
            id=record.id,
            name=record.name,
            gpus=tuple(
                model.Gpu(
                    uuid=uuid,
                    model=gpu.name,
                    availability=self.availability(gpu),
                    visible_to_others=uuid in self.contents.containers_by_gpu,
                    slices=None if gpu.mig_enabled is None else self.slices(gpu),
                    memory_mib=gpu.memory_usable_mib,
                    allocated=0 if gpu.mig_enabled else self.held_thousandths(gpu),
                    nvlink_group=self.neighbours(uuid).nvlink_group,
                    pcie_root=self.neighbours(uuid).pcie_root,
                    withdrawn=self._is_withdrawn(gpu),
                )
                for uuid, gpu in {gpu.uuid: gpu for gpu in self.gpus if gpu.uuid}.items()
            ),
            cpus=record.host.cpu_count if record.host else None,
            memory_mib=record.host.memory_total_mib if record.host else None,
            reserved_cpus=sum(holding.reserved_cpus for holding in record.holdings),
            reserved_memory_mib=sum(holding.reserved_memory_mib for holding in record.holdings),
            workload_count=len(record.holdings),
            images=self.contents.image_names,
            closed=self.closed,
            cuda=driver.cuda,
            driver=driver.version,
            driver_branch=driver.branch,
            takes_gangs=gang_support(self.inventory).uplink is not None,
            pool_id=record.pool_id,
            pool_rank=record.pool_rank,
        )

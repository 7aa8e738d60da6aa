"""A node as a server. Kubernetes counts its GPUs and names none, so the ledger holds slots in their place."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace as changed

from gpuyard.gpu.reading import GpuReading, GpuUuid
from gpuyard.hub.errors import Conflict
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.records import ServerRecord
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.pools.figures import Devices, profile_of, with_figures
from gpuyard.hub.store.base import now
from gpuyard.kube.launch import WHOLE_GPU, resource_for
from gpuyard.kube.nodes import MAX_SLOTS, Machine, Offer, Use
from gpuyard.protocol.facts import HostLoad, MigProfile
from gpuyard.protocol.link import Report
from gpuyard.protocol.workloads import MigPlacement
from gpuyard.scheduler import model
from gpuyard.scheduler.fit import MAX_WORKLOADS_ON_A_SERVER
from gpuyard.scheduler.model import Availability
from gpuyard.scheduler.slices import Slices

_MEMORY_SLICES = {"1g": 1, "2g": 2, "3g": 4, "4g": 4}  # of eight


class Occupant(NamedTuple):
    use: Use
    workload_id: str | None
    is_leaving: bool  # it is the pool's, and only keeps its outputs or is being deleted


class Census(NamedTuple):
    machine: Machine
    occupants: tuple[Occupant, ...]
    gpu_limit: int | None  # of the whole pool


def slot_id(mig_profile: str | None, number: int) -> GpuUuid:
    return GpuUuid(f"slot-{mig_profile}-{number}" if mig_profile else f"slot-{number}")


@lru_cache(256)
def slots_of(offers: tuple[Offer, ...], driver: str | None, cuda: str | None) -> tuple[GpuReading, ...]:
    """Each MIG instance is one too: the cluster does not tell which GPU it was cut from."""
    each = [(offer, number) for offer in offers for number in range(1, offer.capacity + 1)]
    return tuple(
        GpuReading(
            index=index,
            sampled_at=None,
            uuid=slot_id(offer.mig_profile, number),
            name=offer.model,
            driver=driver,
            cuda=cuda,
            memory_total_mib=offer.memory_mib,
            mig_enabled=True if offer.mig_profile else None,
        )
        for index, (offer, number) in enumerate(each)
    )


class LiveNode(LiveServer):
    """What is free follows from the cluster's counts alone, and never from a reading."""

    has_agent = False
    absence: str

    def __init__(self, record: ServerRecord) -> None:
        super().__init__(record)
        self.census: Census | None = None
        self.absence = "Its pool has yet to answer."
        self._figures: Report | None = None
        self._devices: Devices = {}  # they outlast the watcher, so that each row keeps its history

    @property
    def watched(self) -> bool:
        return self._figures is not None

    def device_uuid(self, uuid: str | None) -> str | None:
        return self._devices.get(uuid) or uuid

    def readings_by_device(self) -> Sequence[GpuReading]:
        return [changed(gpu, uuid=self.device_uuid(gpu.uuid)) for gpu in self.gpus] if self.watched else ()

    def take_census(self, census: Census) -> None:
        self.census = census
        self._compose()

    def take_figures(self, report: Report | None) -> None:
        """From the agent that watches it."""
        self._figures = report
        self._compose()

    def _compose(self) -> None:
        if self.census:
            machine, figures = self.census.machine, self._figures
            slots = slots_of(machine.offers, machine.driver, machine.cuda)
            report = Report(at=now(), load=HostLoad(), gpus=slots)
            if figures:
                gpus, self._devices = with_figures(slots, figures, self.record.holdings, self._devices)
                report = changed(figures, gpus=gpus)
            self.take_report(report, self.room_with(report))

    def room_with(self, report: Report | None) -> int:
        gpus = [(gpu.uuid, gpu.name, gpu.health, gpu.driver) for gpu in report.gpus] if report else []
        return hash((self.census, *gpus, report and report.gpu_problem))

    def require_agent(self, lack: str) -> None:
        raise Conflict("needs-an-agent", f"{self.name} is a Kubernetes node, so {lack}.")

    def require_link(self) -> Link:
        if self.link is None or not self.online:
            raise Conflict("server-offline", f"{self.name} is offline. {self.absence}")
        return self.link

    @property
    def closed(self) -> str | None:
        if not (self.online and self.census):
            return "is offline"
        return "is closed for maintenance" if self.record.is_cordoned() else self.census.machine.closed

    def is_held(self, gpu: GpuReading) -> bool:
        return self.held_thousandths(gpu) > 0

    def held_thousandths(self, gpu: GpuReading) -> int:
        record = self.record.gpus.get(gpu.uuid or "")
        return record.allocated if record else 0

    def has_outside_work(self, gpu: GpuReading) -> bool:
        return self.derived(_marks).get(gpu.uuid) == "outside"

    def outsider(self, gpu: GpuReading) -> str | None:
        return self.derived(_namespaces).get(gpu.uuid)

    def availability(self, gpu: GpuReading) -> Availability:
        return self.derived(_marks).get(gpu.uuid) or super().availability(gpu)

    def _in_service(self, gpu: GpuReading) -> bool:
        record = self.record.gpus.get(gpu.uuid or "")
        return bool(record and record.health == "ok") and gpu.uuid not in self.derived(_marks) and self.closed is None

    def slices(self, gpu: GpuReading) -> Slices:
        """Its one instance, which counts against a quota as the same part of a GPU as on an agent's server."""
        if (name := profile_of(gpu.uuid or "")) is None:
            return Slices(())
        size = _MEMORY_SLICES.get(name.partition(".")[0], 8)
        profile = MigProfile(
            name=name,
            memory_mib=gpu.memory_total_mib or 0,
            slice_count=size,
            starts=(0,),
            instance_count=1,
            compute_slices=1,
        )
        is_taken = self.is_held(gpu) or self.has_outside_work(gpu)
        taken = [MigPlacement(profile=name, slice_start=0, slice_count=size)] if is_taken else []
        return Slices((profile,), frozenset(taken), 4 if "A30" in (gpu.name or "").split() else 8)

    def container_count(self, gpu: GpuReading) -> int | None:
        running = sum(bool(each.started_at) and gpu.uuid in each.gpu_uuids for each in self.record.holdings)
        return running + self.has_outside_work(gpu) if self.census else None

    def others(self) -> list[Occupant]:
        """The pods that the ledger does not count here. One of gpuyard's that is slow to end is among them."""
        held = {holding.workload_id for holding in self.record.holdings}
        return [each for each in self.census.occupants if each.workload_id not in held] if self.census else []

    def for_scheduler(self) -> model.Server:
        server, others = super().for_scheduler(), [each.use for each in self.others()]
        leaving = [each.use for each in self.others() if each.is_leaving]
        slots = tuple(uuid for uuid, mark in self.derived(_marks).items() if uuid and mark == "allocated")
        cpus, memory_mib = sum(use.millicpus for use in leaving) / 1000, sum(use.memory_mib for use in leaving)
        most_pods = self.census.machine.most_pods if self.census else None
        lacking = 0 if most_pods is None else max(0, MAX_WORKLOADS_ON_A_SERVER - most_pods + len(others))
        return replace(
            server,
            reserved_cpus=server.reserved_cpus + sum(use.millicpus for use in others) / 1000,
            reserved_memory_mib=server.reserved_memory_mib + sum(use.memory_mib for use in others),
            workload_count=server.workload_count + lacking,
            takes_gangs=True,
            pool_limit=self.census.gpu_limit if self.census else None,
            leaving=model.Place(self.id, slots, reserved_cpus=cpus, reserved_memory_mib=memory_mib) if slots else None,
        )


def _marks(node: LiveServer) -> dict[str | None, Availability]:
    """Pods that the ledger does not count, and unhealthy GPUs, take the last of the slots that it leaves."""
    assert isinstance(node, LiveNode)
    taken: Counter[str] = Counter()
    leaving: Counter[str] = Counter()
    for each in node.others():
        for resource, count in each.use.gpus:
            (leaving if each.is_leaving and resource == WHOLE_GPU else taken)[resource] += count
    marks: dict[str | None, Availability] = {}
    for offer in node.census.machine.offers if node.census else ():
        unheld = [
            uuid
            for uuid, slot in node.record.gpus.items()
            if not slot.allocated and resource_for(profile_of(uuid)) == offer.resource
        ]
        states: list[Availability] = ["outside"] * min(taken[offer.resource], len(unheld))
        states += ["allocated"] * min(leaving[offer.resource], len(unheld))
        states += ["unavailable"] * (offer.capacity - offer.allocatable)
        marks |= zip(reversed(unheld), states, strict=False)
    return marks


def _namespaces(node: LiveServer) -> dict[str | None, str]:
    """Of the slots that are marked as outside. Only the count for each namespace is true, as slots are alike."""
    assert isinstance(node, LiveNode)
    askers: defaultdict[str, list[str]] = defaultdict(list)
    for each in node.others():
        for resource, count in each.use.gpus:
            if not (each.is_leaving and resource == WHOLE_GPU):
                askers[resource] += [each.use.namespace] * min(count, MAX_SLOTS)
    return {
        uuid: left.pop()
        for uuid, mark in node.derived(_marks).items()
        if mark == "outside" and (left := askers[resource_for(profile_of(uuid or ""))])
    }

"""The simulated driver: it turns the jobs that run on a server into readings."""

import math
import random
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from gpuyard.gpu.device import UNKNOWN_GPU, Device, MigDevice
from gpuyard.gpu.errors import DriverMismatch, MigRefused, NoDriver
from gpuyard.gpu.reading import GpuProcess, GpuReading, GpuUuid, ModeChange
from gpuyard.gpu.topology import Neighbours
from gpuyard.sim.blueprint import Blueprint
from gpuyard.sim.disk import Disk
from gpuyard.sim.drills import DRIVER_MISMATCH, SimDrills
from gpuyard.sim.mig import MigState, profiles
from gpuyard.sim.programs import Job, fraction

_MIG_OFF = MigState()
_POWER_LIMIT_LOAD = 0.93
_WARM_UP_S = 4.0
_THERMAL_LAG_S = 20.0
_SHARED_MEMORY_MIB = 64 * 1024  # what programs on a board with no memory of its own size themselves by
_DESKTOP = (
    GpuProcess(pid=1873, type="G", name="/usr/lib/xorg/Xorg", used_memory_mib=212, user="root"),
    GpuProcess(pid=2140, type="G", name="/usr/bin/gnome-shell", used_memory_mib=74, user="gdm"),
)


@dataclass(slots=True)
class _Gpu:
    index: int
    minor: int
    uuid: GpuUuid
    airflow_c: float  # how much warmer its place in the case makes it
    temperature_c: float | None = None


class SimGpus:
    def __init__(
        self,
        blueprint: Blueprint,
        uuids: list[str],
        disk: Disk,
        save: Callable[[], None],
        drills: SimDrills,
        jobs: Callable[[], list[Job]],
        clock: Callable[[], float],
    ) -> None:
        self._blueprint = blueprint
        self._disk, self._save, self._drills = disk, save, drills
        self._jobs = jobs
        self._clock = clock
        self._read_at_s = clock()
        chance = random.Random(blueprint.number)
        # No minor number equals its index where there are two, so code that confuses them is found out.
        self._gpus = [
            _Gpu(index, (index + len(uuids) // 2) % len(uuids), GpuUuid(uuid), chance.uniform(-2, 4))
            for index, uuid in enumerate(uuids)
        ]

    async def read(self) -> list[GpuReading]:
        self._open()
        now_s = self._clock()
        settling = 1 - math.exp(-max(0.0, now_s - self._read_at_s) / _THERMAL_LAG_S)
        self._read_at_s = now_s
        jobs, now = self._jobs(), datetime.fromtimestamp(now_s, UTC)
        readings = [self._read(gpu, jobs, now, settling) for gpu in self._gpus]
        return [self._drills.acted_out(reading, now) for reading in readings] if self._disk.drills else readings

    async def devices(self) -> dict[int, list[Device]]:
        """As with many real drivers, a GPU tells its profiles only while MIG is on."""
        self._open()
        board = self._blueprint.machine.board
        found = {}
        for gpu in self._gpus:
            found[gpu.index] = [Device(gpu=replace(UNKNOWN_GPU, index=gpu.index, minor=gpu.minor, uuid=gpu.uuid))]
            if self._disk.mig.get(gpu.uuid, _MIG_OFF).enabled:
                found[gpu.index] += [
                    Device(mig=MigDevice(parent=gpu.uuid, profile=name, profile_info=info, memory_slices=slices))
                    for name, (info, placements) in profiles(board).items()
                    for slices in placements.values()
                ]
        return found

    async def topology(self, uuids: Sequence[str]) -> dict[str, Neighbours]:
        self._open()
        machine = self._blueprint.machine
        return {
            gpu.uuid: Neighbours(
                nvlink_group=str(gpu.index // machine.nvlink_size) if machine.nvlink_size > 1 else None,
                pcie_root=str(gpu.index // machine.pcie_root_size),
            )
            for gpu in self._gpus
            if gpu.uuid in uuids
        }

    async def set_mig_mode(self, uuid: str, enabled: bool) -> ModeChange:
        is_busy = any(uuid in job.gpu_uuids for job in self._jobs())
        outcome = self._mig(uuid).set_mode(enabled, can_reset=self._blueprint.resets_gpus and not is_busy)
        self._save()
        return outcome

    async def create_mig(self, uuid: str, profile: str, slice_start: int) -> str:
        made = self._mig(uuid).create(self._blueprint.machine.board, profile, slice_start)
        self._save()
        return made

    async def destroy_mig(self, uuid: str, slice_start: int) -> None:
        self._mig(uuid).instances.pop(slice_start, None)
        self._save()

    async def close(self) -> None:
        pass

    def _open(self) -> None:
        if not self._gpus:
            raise NoDriver
        if DRIVER_MISMATCH in self._disk.drills:
            raise DriverMismatch

    def _mig(self, uuid: str) -> MigState:
        self._open()
        if not self._blueprint.machine.board.mig_mib:
            raise MigRefused("This GPU does not support MIG.")
        return self._disk.mig.setdefault(uuid, MigState())

    def _read(self, gpu: _Gpu, jobs: list[Job], now: datetime, settling: float) -> GpuReading:
        machine, board = self._blueprint.machine, self._blueprint.machine.board
        mig = self._disk.mig.get(gpu.uuid, _MIG_OFF)
        processes = list(_DESKTOP) if self._blueprint.desktop and gpu.index == 0 else []
        free_mib = (board.memory_mib or _SHARED_MEMORY_MIB) - (board.reserved_mib or 0)
        free_mib -= sum(process.used_memory_mib or 0 for process in processes)
        load, running = _work(jobs, gpu.uuid, gpu.index, free_mib, now) if jobs else (0.0, [])
        processes += running
        instances = []
        for _, instance in sorted(mig.instances.items()):
            part_load, running = _work(jobs, str(instance.uuid), gpu.index, instance.memory_total_mib or 0, now)
            load += part_load * (instance.slice_count or 0) / 8
            processes += running
            instances.append(replace(instance, memory_used_mib=sum(p.used_memory_mib or 0 for p in running)))
        at_power_limit = load > _POWER_LIMIT_LOAD and board.has_power_limit

        target_c = board.temperature_c(load) + gpu.airflow_c
        before_c = target_c if gpu.temperature_c is None else gpu.temperature_c
        gpu.temperature_c = before_c + (target_c - before_c) * settling
        return GpuReading(
            index=gpu.index,
            minor=gpu.minor,
            uuid=gpu.uuid,
            sampled_at=now,
            name=board.name,
            driver=machine.driver,
            cuda=machine.cuda,
            throttles=("power",) if at_power_limit else (),
            gpu_percent=None if mig.enabled else round(100 * load),
            encoder_percent=0,
            decoder_percent=0,
            memory_total_mib=board.memory_mib,
            memory_reserved_mib=board.reserved_mib,
            memory_used_mib=sum(p.used_memory_mib or 0 for p in processes) if board.memory_mib else None,
            temperature_c=round(gpu.temperature_c),
            power_w=round(board.power_w(1 if at_power_limit else load * 0.96), 1),
            power_limit_w=float(board.peak_w) if board.has_power_limit else None,
            processes=tuple(processes) if self._blueprint.lists_processes else None,
            mig_enabled=mig.enabled if board.mig_mib else None,
            mig_pending=mig.pending if board.mig_mib else None,
            mig_instances=tuple(instances),
        )


def _work(jobs: list[Job], uuid: str, index: int, free_mib: int, now: datetime) -> tuple[float, list[GpuProcess]]:
    """The load and the processes of a GPU or a MIG instance."""
    now_s, load, processes = now.timestamp(), 0.0, []
    for job in jobs:
        if uuid in job.gpu_uuids:
            warmth = min(1.0, 0.1 + max(0.0, now_s - job.started_s) / _WARM_UP_S)
            memory_mib = int(free_mib * job.program.memory_share * job.share * warmth)
            free_mib -= memory_mib
            load = min(1.0, load + job.program.load(now_s, index) * job.share * warmth)
            processes.append(_process(job, index, memory_mib))
    return load, processes


def _process(job: Job, gpu_index: int, memory_mib: int) -> GpuProcess:
    return GpuProcess(
        pid=3000 + int(fraction(f"{job.program.trait}/{job.started_s}") * 4_000_000) + gpu_index,
        type="C",
        name=job.program.command[0],
        command=shlex.join(job.program.command),
        used_memory_mib=memory_mib,
        user=job.user,
        container_id=job.container_id,
    )

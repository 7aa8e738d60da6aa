"""MIG: the modes that the hub chose, and the instances that this agent made. It removes no other."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpuyard.agent import folder
from gpuyard.agent.edges import EdgeError, Edges, EngineRefused
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.gpu.device import Device, MigDevice
from gpuyard.gpu.errors import GpuError
from gpuyard.gpu.reading import MigInstance, ModeChange
from gpuyard.protocol.facts import MigProfile
from gpuyard.protocol.workloads import MigPlacement, WorkloadStatus
from gpuyard.shared.race import wait_at_most

RETRY_S = 30.0

log = logging.getLogger("gpuyard.agent")


class _Cut(Struct, frozen=True, kw_only=True):
    """Written before the driver is asked, so that a crash leaves no instance without an owner."""

    attempt_id: str
    boot_id: str  # after a reboot, whatever stands in its place is someone else's
    parent: str
    placement: MigPlacement
    uuid: str | None = None


class _Memory(Struct, frozen=True, kw_only=True):
    enabled: frozenset[str] = frozenset()
    cuts: tuple[_Cut, ...] = ()


class Mig:
    def __init__(
        self,
        edges: Edges,
        gpus: Gpus,
        data: Path,
        unended: Callable[[], list[WorkloadStatus]],
        on_change: Callable[[], None],
    ) -> None:
        self._driver, self._host, self._gpus = edges.gpus, edges.host, gpus
        self._unended, self._on_change = unended, on_change
        self._path = data / "mig.json"
        self._memory = folder.read(self._path, _Memory) or _Memory()
        self._to_restore = set(self._memory.enabled)
        self._profiled: dict[str | None, bool] = {}  # the modes in which `profiles` was read
        self._lock = asyncio.Lock()
        self.woken = asyncio.Event()
        self.known = asyncio.Event()
        self.profiles: dict[str, tuple[MigProfile, ...]] = {}

    async def run(self) -> None:
        await self._gpus.known.wait()
        while True:
            self.woken.clear()
            try:
                async with self._lock:
                    await self._sweep()
                    await self._restore_modes()
                    await self._read_profiles()
            finally:
                self.known.set()
            await wait_at_most(self.woken, RETRY_S)

    async def set_mode(self, uuid: str, enabled: bool) -> ModeChange:
        async with self._lock:
            if self._gpus.row(uuid) is None:
                raise EdgeError("unknown-gpu", "This server has no such GPU.")
            if self._is_allocated(uuid):
                raise EdgeError("gpu-in-use", "A container holds this GPU; stop it first.")
            await self._sweep()
            with _refusals():
                outcome = await self._driver.set_mig_mode(uuid, enabled)
            self._to_restore.discard(uuid)
            await self._gpus.read_now()
            await self._read_profiles()
            others = self._memory.enabled - {uuid}
            await self._promise(enabled=others | {uuid} if enabled else others)
            return outcome

    async def provide(self, attempt_id: str, parent: str, placement: MigPlacement) -> str:
        """The UUID of the attempt's instance. Raises EngineRefused or FolderError."""
        await self.known.wait()
        async with self._lock:
            await self._sweep()
            await self._gpus.read_now()
            cut = next((cut for cut in self._memory.cuts if cut.attempt_id == attempt_id), None)
            standing = self._instances(parent)
            if standing is None:
                raise EngineRefused("gpu-unreadable", "The GPU does not answer, so no MIG instance can be made on it.")
            # To the driver, asking for an instance that is already there is no error.
            if any(each.slice_start == placement.slice_start and not self._is_cut(each, cut) for each in standing):
                raise EngineRefused("mig-taken", "Another MIG instance stands where this one was to be made.")
            others = tuple(each for each in self._memory.cuts if each is not cut)
            cut = _Cut(attempt_id=attempt_id, boot_id=self._host.boot_id(), parent=parent, placement=placement)
            await self._promise(cuts=(*others, cut))
            with _refusals():
                uuid = await self._driver.create_mig(parent, placement.profile, placement.slice_start)
            await self._promise(cuts=(*others, replace(cut, uuid=uuid)))
            await self._host.refresh_device_specs()
            await self._gpus.read_now()
            return uuid

    async def release(self, attempt_id: str) -> None:
        """One that cannot be removed now is tried again later, so that a lost GPU holds up no stop or deletion."""
        if any(cut.attempt_id == attempt_id for cut in self._memory.cuts):
            async with self._lock:
                await self._remove([cut for cut in self._memory.cuts if cut.attempt_id == attempt_id])

    async def _sweep(self) -> None:
        if self._memory.cuts:
            unended = {status.attempt_id for status in self._unended()}
            await self._remove([cut for cut in self._memory.cuts if cut.attempt_id not in unended])

    async def _remove(self, cuts: Iterable[_Cut]) -> None:
        for cut in cuts:
            await self._gpus.read_now()
            standing = self._instances(cut.parent)
            if standing is None and cut.boot_id == self._host.boot_id():
                continue
            if any(self._is_cut(each, cut) for each in standing or ()):
                try:
                    await self._driver.destroy_mig(cut.parent, cut.placement.slice_start)
                except GpuError as error:
                    log.warning("%s", error)
                    continue
                await self._gpus.read_now()
            # It goes from memory even with a full disk, or it could be taken for the next instance in its place.
            self._memory = replace(self._memory, cuts=tuple(each for each in self._memory.cuts if each is not cut))
            with suppress(folder.FolderError):
                await self._promise()

    def _instances(self, parent: str) -> tuple[MigInstance, ...] | None:
        """None where they cannot be seen."""
        gpu = self._gpus.row(parent)
        if gpu is None or gpu.mig_enabled is None or any(each.slice_start is None for each in gpu.mig_instances):
            return None
        return gpu.mig_instances

    def _is_cut(self, instance: MigInstance, cut: _Cut | None) -> bool:
        return (
            cut is not None
            and cut.boot_id == self._host.boot_id()
            and (instance.profile, instance.slice_start) == (cut.placement.profile, cut.placement.slice_start)
            # A removal that was cut short leaves a GPU instance with no compute instance, and so with no UUID.
            and (cut.uuid is None or instance.uuid in (cut.uuid, None))
        )

    def _is_allocated(self, uuid: str) -> bool:
        return any(uuid in status.gpu_uuids for status in self._unended())

    async def _restore_modes(self) -> None:
        """Once for each GPU, when it is first seen: from Hopper on, a reboot turns MIG off."""
        for gpu in self._gpus.rows:
            if gpu.uuid is None or gpu.uuid not in self._to_restore or gpu.mig_enabled is None:
                continue
            self._to_restore.discard(gpu.uuid)
            held_whole = any(gpu.uuid in status.gpu_uuids and not status.mig for status in self._unended())
            if not (gpu.mig_enabled or gpu.processes or held_whole):
                try:
                    await self._driver.set_mig_mode(gpu.uuid, True)
                except GpuError as error:
                    log.warning("%s", error)
                await self._gpus.read_now()

    async def _read_profiles(self) -> None:
        modes: dict[str | None, bool] = {g.uuid: g.mig_enabled for g in self._gpus.rows if g.mig_enabled is not None}
        if modes.items() <= self._profiled.items():
            return
        with suppress(GpuError):
            listed = (await self._driver.devices()).values()
            answered = {devices[0].gpu.uuid for devices in listed if devices[0].gpu}
            self.profiles = self.profiles | _profiles(device for devices in listed for device in devices)
            self._profiled |= {uuid: mode for uuid, mode in modes.items() if uuid in answered}
            self._on_change()

    async def _promise(self, **changes: object) -> None:
        memory = replace(self._memory, **changes)
        await asyncio.to_thread(folder.write, self._path, memory)
        self._memory = memory


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except GpuError as error:
        raise EngineRefused(error.code, str(error)) from error


def _profiles(devices: Iterable[Device]) -> dict[str, tuple[MigProfile, ...]]:
    found: dict[str, dict[str, list[MigDevice]]] = {}
    for device in devices:
        if device.mig:
            found.setdefault(device.mig.parent, {}).setdefault(device.mig.profile, []).append(device.mig)
    return {parent: tuple(map(_profile, by_name.values())) for parent, by_name in found.items()}


def _profile(placements: list[MigDevice]) -> MigProfile:
    first = placements[0]
    return MigProfile(
        name=first.profile,
        memory_mib=first.profile_info.memory_size_mb,
        slice_count=first.memory_slices.size,
        starts=tuple(each.memory_slices.start for each in placements),
        instance_count=first.profile_info.instance_count,
        compute_slices=first.profile_info.slice_count,
    )

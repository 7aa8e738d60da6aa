"""The simulated host. It has no network to fence, and never touches the real machine's disks or power."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import UTC, datetime
from ipaddress import IPv4Network

from gpuyard.agent.doctor.toolkit import SAFE_VERSION
from gpuyard.agent.setups import HostSetup, Stored
from gpuyard.protocol import health
from gpuyard.protocol.facts import HostFacts, HostLoad, Interface
from gpuyard.protocol.link import NetworkRules
from gpuyard.sim.blueprint import Blueprint
from gpuyard.sim.disk import Disk
from gpuyard.sim.drills import FULL_DISK
from gpuyard.sim.programs import Job, fraction, wave

_DISK_BYTES = 3_840 * 10**9
_FULL_SHARE = 0.96
_SHUTDOWN_S = 0.5


class SimHost:
    allows_power = True

    def __init__(
        self,
        blueprint: Blueprint,
        machine_id: str,
        disk: Disk,
        stored: Callable[[], Awaitable[list[Stored]]],
        on_shut_down: Callable[[bool], None],
        jobs: Callable[[], list[Job]],
        clock: Callable[[], float],
    ) -> None:
        self._blueprint = blueprint
        self._machine_id = machine_id
        self._disk, self._stored, self._on_shut_down = disk, stored, on_shut_down
        self._jobs = jobs
        self._clock = clock
        self._trait = fraction(blueprint.name)
        self._folders = [_folder("/usr", "root", 0.005)] + [
            _folder(f"/home/{user}", user, 0.02 + 0.12 * fraction(f"{blueprint.name}/{user}"))
            for user in (() if blueprint.idle else ("vision-lab", "speech-lab", "student-12"))
        ]
        self._used_bytes = 0  # but for a drill's, as last counted
        self._counted: tuple[int, int] | None = None

    def facts(self) -> HostFacts:
        machine = self._blueprint.machine
        return HostFacts(
            hostname=self._blueprint.name,
            machine_id=self._machine_id,
            os=machine.os,
            kernel=machine.kernel,
            architecture=machine.architecture,
            cpu_model=machine.cpu_model,
            cpu_count=machine.cpu_count,
            memory_total_mib=machine.memory_gib * 1024,
            booted_at=datetime.fromtimestamp(self._disk.booted_s, UTC),
            simulated=True,
        )

    def load(self) -> HostLoad:
        now_s = self._clock()
        cpu = memory = 0.0
        for job in self._jobs():
            share = max(0.25, len(job.gpu_uuids)) / max(2, self._blueprint.gpu_count)
            cpu += share * job.program.load(now_s, 0)
            memory += share * (0.4 + 0.6 * job.program.memory_share)
        return HostLoad(
            cpu_percent=round(2.4 + 1.3 * wave(now_s, 11, self._trait) + 78 * min(1.0, cpu), 1),
            memory_percent=round(3 + 4 * self._trait + 0.4 * wave(now_s, 40, self._trait) + 80 * min(1.0, memory), 1),
        )

    async def logins(self) -> int | None:
        return int(self._blueprint.desktop and not self._blueprint.idle)

    def boot_id(self) -> str:
        return str(self._disk.booted_s)

    def interfaces(self) -> tuple[Interface, ...]:
        return ()

    async def setup(self) -> HostSetup:
        machine, has_gpus = self._blueprint.machine, self._blueprint.gpu_count > 0
        return HostSetup(
            distributions=(machine.distribution,),
            has_nvidia=has_gpus,
            has_toolkit=has_gpus,
            toolkit_version=(machine.toolkit or SAFE_VERSION) if has_gpus else None,
        )

    async def disks(self, paths: Sequence[str]) -> dict[str, health.Disk]:
        # Thousands of servers ask every two seconds, so the sum is made only when it can have changed.
        if (counts := (len(self._disk.images), len(self._disk.containers))) != self._counted:
            sizes = [each.size_bytes for each in await self._stored()] + [each.size_bytes for each in self._folders]
            self._used_bytes, self._counted = min(sum(sizes), _DISK_BYTES), counts
        used_bytes = self._used_bytes + self._drill_bytes()
        return dict.fromkeys(paths, health.Disk(path="/", used_bytes=used_bytes, free_bytes=_DISK_BYTES - used_bytes))

    async def large_folders(self, mount_point: str, skipped: Collection[str]) -> list[health.DiskUser]:
        return [*self._folders, _folder("/home/student-17", "student-17", self._drill_bytes() / _DISK_BYTES)]

    def _drill_bytes(self) -> int:
        disk = self._disk
        if FULL_DISK not in disk.drills:
            disk.drill_bytes = None
        elif disk.drill_bytes is None:  # once, so that what is cleared stays free
            disk.drill_bytes = max(0, int(_FULL_SHARE * _DISK_BYTES) - self._used_bytes)
        return min(disk.drill_bytes or 0, _DISK_BYTES - self._used_bytes)

    async def shut_down(self, reboot: bool) -> None:
        await asyncio.sleep(_SHUTDOWN_S)
        self._on_shut_down(reboot)

    async def refresh_device_specs(self) -> None:
        pass

    def address(self, link_address: str | None) -> str | None:
        return self._blueprint.address

    def device_nodes(self, minors: Sequence[int]) -> tuple[str, ...]:
        return ()

    def routes(self) -> list[IPv4Network]:
        return []

    async def fence(self, bridges: Sequence[str], rules: NetworkRules) -> None:
        pass

    async def unfence(self, bridge: str) -> None:
        pass


def _folder(path: str, owner: str, share: float) -> health.DiskUser:
    return health.DiskUser(kind="folder", name=path, size_bytes=int(share * _DISK_BYTES), owner=owner)

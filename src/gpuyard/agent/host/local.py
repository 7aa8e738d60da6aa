"""The Host edge, on this machine."""

import asyncio
import logging
import platform
import re
import socket
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path
from typing import NamedTuple

import psutil

from gpuyard.agent.edges import EdgeError
from gpuyard.agent.host import space
from gpuyard.agent.host.firewall import Firewall, resolvers
from gpuyard.agent.host.logins import count_logins
from gpuyard.agent.host.programs import ProgramFailed, run
from gpuyard.agent.host.survey import survey, text_of
from gpuyard.agent.setups import HostSetup
from gpuyard.protocol.facts import HostFacts, HostLoad, Interface
from gpuyard.protocol.health import Disk, DiskUser
from gpuyard.protocol.link import NetworkRules

_CONTROL_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
_WIDEST_PREFIX = 8  # a wider route is a default one, or a VPN's two halves of it
_GUEST_BRIDGES = re.compile(r"docker\d+|br-[0-9a-f]{12}|g[ytv][0-9a-f]{13}|(virbr|lxdbr|lxcbr|cni|podman|flannel\.)\d+")
_CDI_SPEC = Path("/var/run/cdi/nvidia.yaml")  # the one that nvidia-cdi-refresh.service writes
_COMMAND_TIMEOUT_S = 60

log = logging.getLogger("gpuyard.agent")


class PowerCommands(NamedTuple):
    off: Sequence[str]
    reboot: Sequence[str]


class LocalHost:
    """Without `power` it never shuts down. `in_shell`: this process is someone's command, not the agent."""

    def __init__(
        self, reachable: Sequence[IPv4Network] = (), power: PowerCommands | None = None, *, in_shell: bool = False
    ) -> None:
        self._power, self._in_shell = power, in_shell
        self._space = space.Space()
        self._firewall = Firewall(reachable)
        psutil.cpu_percent()  # the first call only starts the clock

    def facts(self) -> HostFacts:
        system = platform.system()
        with suppress(OSError):
            system = platform.freedesktop_os_release()["PRETTY_NAME"]
        cpu_model = re.search(r"^model name\s*: (.+)", text_of("/proc/cpuinfo"), re.MULTILINE)
        return HostFacts(
            hostname=socket.gethostname(),
            machine_id=text_of("/etc/machine-id").strip() or None,
            os=system,
            kernel=platform.release(),
            architecture=platform.machine(),
            cpu_model=cpu_model[1] if cpu_model else None,
            cpu_count=psutil.cpu_count(),
            memory_total_mib=psutil.virtual_memory().total // 2**20,
            booted_at=datetime.fromtimestamp(psutil.boot_time(), UTC),
        )

    def load(self) -> HostLoad:
        return HostLoad(cpu_percent=psutil.cpu_percent(), memory_percent=psutil.virtual_memory().percent)

    async def logins(self) -> int | None:
        return await count_logins()

    def boot_id(self) -> str:
        return text_of("/proc/sys/kernel/random/boot_id").strip()

    def interfaces(self) -> tuple[Interface, ...]:
        """Also bonds, VLANs and bridges that have an address: on many servers these hold it, and not the card."""
        found = []
        for name, addresses in psutil.net_if_addrs().items():
            mac = next((a.address.lower() for a in addresses if a.family == psutil.AF_LINK), "")
            own = [IPv4Interface(f"{a.address}/{a.netmask or 32}") for a in addresses if a.family == socket.AF_INET]
            is_ethernet = len(mac) == 17 and mac != "00:00:00:00:00:00" and not _GUEST_BRIDGES.fullmatch(name)
            if is_ethernet and (own or Path("/sys/class/net", name, "device").exists()):
                found.append(Interface(name=name, mac_address=mac, addresses=tuple(map(str, own))))
        return tuple(found)

    async def setup(self) -> HostSetup:
        return await survey(in_shell=self._in_shell)

    async def disks(self, paths: Sequence[str]) -> dict[str, Disk]:
        return await self._space.disks(paths)

    async def large_folders(self, mount_point: str, skipped: Collection[str]) -> list[DiskUser]:
        return await space.large_folders(mount_point, skipped)

    @property
    def allows_power(self) -> bool:
        return self._power is not None

    async def shut_down(self, reboot: bool) -> None:
        assert self._power
        try:
            await run(*(self._power.reboot if reboot else self._power.off), timeout_s=_COMMAND_TIMEOUT_S)
        except ProgramFailed as cause:
            action = "reboot" if reboot else "shut down"
            raise EdgeError("power-failed", f"The server could not {action}: {str(cause).rstrip('.')}.") from cause

    async def refresh_device_specs(self) -> None:
        try:
            if await asyncio.to_thread(_CDI_SPEC.exists):
                with suppress(ProgramFailed):  # several instances in a row would meet the unit's limit on starts
                    await run("systemctl", "reset-failed", "nvidia-cdi-refresh.service", timeout_s=_COMMAND_TIMEOUT_S)
                await run("systemctl", "restart", "nvidia-cdi-refresh.service", timeout_s=_COMMAND_TIMEOUT_S)
        except ProgramFailed as cause:
            log.warning("CDI may not know the new MIG instance, as nvidia-cdi-refresh.service failed (%s).", cause)

    def address(self, link_address: str | None) -> str | None:
        return link_address

    def device_nodes(self, minors: Sequence[int]) -> tuple[str, ...]:
        nodes = [*(f"/dev/nvidia{minor}" for minor in minors), *_CONTROL_NODES]
        return tuple(node for node in nodes if Path(node).is_char_device())

    def routes(self) -> list[IPv4Network]:
        rows = [line.split() for line in text_of("/proc/net/route").splitlines()[1:]]
        routes = [IPv4Network(f"{_dotted(row[1])}/{_dotted(row[7])}", strict=False) for row in rows]
        own = [a.address for each in psutil.net_if_addrs().values() for a in each if a.family == socket.AF_INET]
        hosts = [*own, *(_dotted(row[2]) for row in rows), *resolvers()]
        return [route for route in routes if route.prefixlen >= _WIDEST_PREFIX] + list(map(IPv4Network, hosts))

    async def fence(self, bridges: Sequence[str], rules: NetworkRules) -> None:
        await self._firewall.fence(bridges, rules)

    async def unfence(self, bridge: str) -> None:
        await self._firewall.unfence(bridge)


def _dotted(digits: str) -> str:
    return socket.inet_ntoa(int(digits, 16).to_bytes(4, sys.byteorder))

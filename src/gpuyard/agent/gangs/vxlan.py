"""The Overlay edge, on this machine: a VXLAN with a fixed list of peers, as one more port of Docker's bridge."""

import asyncio
import fcntl
import os
import shutil
import socket
import struct
from collections.abc import Collection
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Interface

import psutil

from gpuyard.agent.edges import EdgeError, Host
from gpuyard.agent.host import firewall
from gpuyard.agent.host.programs import ProgramFailed, run
from gpuyard.agent.host.survey import text_of
from gpuyard.protocol.gangs import POOLS, PORTS, Gang, Uplink

_TIMEOUT_S = 30
_ANSWER_S = 0.5
_SMALLEST_MTU, _LARGEST_MTU = 1280, 65535
_SIOCGIFMTU = 0x8921
_MTU_REQUEST = struct.Struct("16si20x")
_ARP = 0x0806
_ARP_PACKET = struct.Struct("!HHBBH6s4s6s4s")
_PACKAGES = {"ip": "iproute2", "bridge": "iproute2", "unshare": "util-linux", "iptables-restore": "iptables"}


class Vxlan:
    def __init__(self, host: Host, address: IPv4Address | None) -> None:
        self._host, self._address = host, address
        self._kernel_has_it = False

    async def uplink(self, link_address: str | None) -> Uplink:
        await self._check_machine()
        devices = {
            str(IPv4Interface(address).ip): interface.name
            for interface in self._host.interfaces()
            for address in interface.addresses
        }
        address = self._own_address(link_address, devices)
        device = next(
            (name for name, each in psutil.net_if_addrs().items() if any(a.address == address for a in each)), None
        )
        if device is None or (mtu := _mtu(device)) is None:
            raise EdgeError("no-address", f"No interface here has the address {address}; correct --task-address.")
        if mtu < _SMALLEST_MTU:
            raise EdgeError("small-mtu", f"The MTU of {device} is below {_SMALLEST_MTU}; give another --task-address.")
        taken = {str(route) for route in self._host.routes() if any(map(route.overlaps, POOLS))}
        return Uplink(address=address, mtu=min(mtu, _LARGEST_MTU), taken=tuple(sorted(taken)))

    def _own_address(self, link_address: str | None, devices: dict[str, str]) -> str:
        if self._address:
            return str(self._address)
        with suppress(ValueError):
            if not IPv4Address(link_address).is_loopback:
                return str(link_address)
        # The hub is on this machine, or is reached over IPv6.
        rows = [line.split() for line in text_of("/proc/net/route").splitlines()[1:]]
        outward = [address for row in rows if not int(row[7], 16) for address in devices if devices[address] == row[0]]
        if outward or len(devices) == 1:
            return (outward or list(devices))[0]
        detail = "The agent cannot tell at which IPv4 address other servers reach this one; give it --task-address."
        raise EdgeError("no-address", detail)

    async def _check_machine(self) -> None:
        if os.geteuid() != 0:
            raise EdgeError("not-root", "The agent cannot make a network between servers; run it as root.")
        for program, package in _PACKAGES.items():
            if shutil.which(program) is None:
                raise EdgeError("no-program", f"A network between servers needs `{program}`; install {package}.")
        if not self._kernel_has_it:
            try:  # in a namespace that ends with the command
                await _run("unshare", "--net", "ip", "link", "add", "type", "vxlan", "id", 1, "dstport", PORTS[0])
            except ProgramFailed as cause:
                raise EdgeError("no-vxlan", f"The kernel makes no VXLAN ({cause}); load its module, vxlan.") from cause
            self._kernel_has_it = True

    async def join(self, bridge: str, gang: Gang) -> None:
        own = IPv4Address(gang.members[gang.rank].server_address)
        peers = [IPv4Address(peer.server_address) for peer in gang.peers.values()]
        await firewall.guard_tunnel(bridge, gang.port, own, peers)  # before the port opens
        device = _device(bridge)
        try:
            if not _exists(device):
                tunnel = ("type", "vxlan", "id", gang.vni, "local", own, "dstport", gang.port)
                await _run("ip", "link", "add", device, "mtu", gang.mtu, *tunnel)
            # The address of all zeros stands for every frame whose receiver is not known yet.
            floods = "".join(f"fdb append 00:00:00:00:00:00 dev {device} dst {peer}\n" for peer in peers)
            await _run("bridge", "-batch", "-", stdin=floods)
            await _run("ip", "link", "set", device, "master", bridge, "up")
        except ProgramFailed as cause:
            detail = f"The task's network could not be opened on UDP port {gang.port} ({cause})."
            raise EdgeError("vxlan-failed", detail) from cause

    async def leave(self, bridge: str) -> None:
        try:
            if _exists(_device(bridge)):
                await _run("ip", "link", "delete", _device(bridge))
        except ProgramFailed as cause:
            raise EdgeError("vxlan-failed", f"A task's network could not be removed ({cause}).") from cause

    async def answering(self, bridge: str, gang: Gang, ranks: Collection[int], packet_bytes: int) -> set[int]:
        """By ARP: a peer's kernel answers that by itself, and its firewall needs no hole for it."""
        silent = {socket.inet_aton(gang.gateway(rank)): rank for rank in ranks}
        loop, own = asyncio.get_running_loop(), socket.inet_aton(gang.gateway(gang.rank))
        with suppress(OSError), socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as wire:
            wire.bind((bridge, _ARP))
            for gateway in silent:
                question = _ARP_PACKET.pack(1, 0x0800, 6, 4, 1, wire.getsockname()[4], own, bytes(6), gateway)
                with suppress(BlockingIOError):
                    wire.sendto(question.ljust(packet_bytes, b"\0"), (bridge, _ARP, 0, 0, b"\xff" * 6))
            async with asyncio.timeout(_ANSWER_S):
                while silent:
                    packet = await loop.sock_recv(wire, _ARP_PACKET.size)
                    *_, operation, _, sender, _, _ = _ARP_PACKET.unpack(packet.ljust(_ARP_PACKET.size, b"\0"))
                    if operation == 2:
                        silent.pop(sender, None)
        return set(ranks) - set(silent.values())


def _mtu(device: str) -> int | None:
    """psutil would ask every container's link for its speed too, and /sys can be that of another namespace."""
    with suppress(OSError), socket.socket() as handle:
        return int(_MTU_REQUEST.unpack(fcntl.ioctl(handle, _SIOCGIFMTU, _MTU_REQUEST.pack(device.encode(), 0)))[1])
    return None


def _device(bridge: str) -> str:
    return "gv" + bridge[2:]


def _exists(device: str) -> bool:
    return any(name == device for _, name in socket.if_nameindex())


async def _run(*argv: object, stdin: str = "") -> None:
    await run(*map(str, argv), timeout_s=_TIMEOUT_S, stdin=stdin)

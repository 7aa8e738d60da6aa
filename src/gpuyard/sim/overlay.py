"""A simulated server's way to the others. No packet moves, as no simulated program sends any."""

from collections.abc import Collection
from ipaddress import IPv4Address

from gpuyard.protocol.gangs import Gang, Uplink
from gpuyard.sim.blueprint import Blueprint

_SPARE = IPv4Address("198.18.0.0")  # reserved for tests; for servers that dial the hub over IPv6


class SimOverlay:
    def __init__(self, blueprint: Blueprint) -> None:
        self._address = str(_SPARE + blueprint.number) if ":" in blueprint.address else blueprint.address

    async def uplink(self, link_address: str | None) -> Uplink:
        return Uplink(address=self._address, mtu=1500)

    async def join(self, bridge: str, gang: Gang) -> None:
        pass

    async def leave(self, bridge: str) -> None:
        pass

    async def answering(self, bridge: str, gang: Gang, ranks: Collection[int], packet_bytes: int) -> set[int]:
        return set(ranks)

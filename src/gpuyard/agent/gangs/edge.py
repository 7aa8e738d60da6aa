"""What a gang needs of the host."""

from collections.abc import Collection
from typing import Protocol

from gpuyard.protocol.gangs import Gang, Uplink


class Overlay(Protocol):
    """Any method can raise EdgeError."""

    async def uplink(self, link_address: str | None) -> Uplink:
        """Given the address of this end of the link to the hub. The error says why no gang can run here."""

    async def join(self, bridge: str, gang: Gang) -> None:
        """Join the bridge to those of the gang's peers, and to nothing else. It can be repeated."""

    async def leave(self, bridge: str) -> None: ...

    async def answering(self, bridge: str, gang: Gang, ranks: Collection[int], packet_bytes: int) -> set[int]:
        """Those whose servers answer a packet of that size within a moment."""

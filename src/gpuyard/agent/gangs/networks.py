"""A network for each gang that has a member here. The journal says which these are, so a crash leaves none behind."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from ipaddress import IPv4Network

from gpuyard.agent.edges import EdgeError, Edges, EngineRefused, EngineUnreachable
from gpuyard.protocol.gangs import Gang, GangSupport
from gpuyard.protocol.link import NetworkRules

log = logging.getLogger("gpuyard.agent")


class GangNetworks:
    def __init__(
        self,
        edges: Edges,
        journal_id: str,
        rules: Callable[[], NetworkRules],
        unended: Callable[[], list[Gang]],
        changed: Callable[[], None],
    ) -> None:
        self._engine, self._host, self._overlay = edges.engine, edges.host, edges.overlay
        self._prefix = f"gt{journal_id[:5]}"
        self._rules, self._unended, self._changed = rules, unended, changed
        self._lock = asyncio.Lock()
        self._joined: dict[str, Gang] = {}  # by bridge, as the firewall has it
        self._link_address: str | None = None
        self.support = GangSupport()

    async def notice_link(self, address: str | None) -> None:
        self._link_address = address
        await self.survey()

    async def provide(self, gang: Gang) -> str:
        """Unlike an owner's network, it is refused where it cannot be fenced off: its port would be open to all."""
        bridge = self._name(gang)
        async with self._lock:
            try:
                if bridge not in await self._bridges():
                    subnet = IPv4Network(gang.subnet)
                    if any(map(subnet.overlaps, self._host.routes())):
                        raise EngineRefused("subnet-taken", f"This server has a route of its own into {subnet}.")
                    await self._engine.create_network(bridge, subnet, gang.gateway(gang.rank), gang.mtu)
                await self._join(bridge, gang)
            except EngineUnreachable:
                raise
            except EdgeError as error:
                raise EngineRefused(error.problem.code, error.problem.detail) from error
        return bridge

    async def follow(self, gang: Gang) -> None:
        """Shut out the server of a member that has ended. It no longer keeps its other users from this port."""
        bridge = self._name(gang)
        async with self._lock:
            if bridge in self._joined and self._joined[bridge].members != gang.members:
                with suppress(EdgeError):  # the next tidying tries again
                    await self._join(bridge, gang)

    async def answering(self, gang: Gang, ranks: Collection[int], packet_bytes: int) -> set[int]:
        assert self._overlay
        return await self._overlay.answering(self._name(gang), gang, ranks, packet_bytes)

    async def release(self, gang: Gang) -> None:
        async with self._lock:
            await self._remove(self._name(gang))
        await self.survey()

    async def tidy(self) -> None:
        """Remove what ended runs have left, and restore the others' rules, which a firewall reload drops."""
        async with self._lock:
            with suppress(EdgeError):
                for bridge in await self._bridges() if self._overlay else ():
                    if gang := next((gang for gang in self._unended() if self._name(gang) == bridge), None):
                        with suppress(EdgeError):
                            await self._join(bridge, gang)
                    else:
                        await self._remove(bridge)
        await self.survey()

    async def _join(self, bridge: str, gang: Gang) -> None:
        if self._overlay is None:
            raise EdgeError("no-overlay", "This server cannot join a task's network.")
        await self._host.fence([bridge], self._rules())
        await self._overlay.join(bridge, gang)
        self._joined[bridge] = gang

    async def _remove(self, bridge: str) -> None:
        """Docker's network goes last, as it is how `tidy` finds whatever could not be removed now."""
        self._joined.pop(bridge, None)
        try:
            if self._overlay:
                await self._overlay.leave(bridge)
                await self._host.unfence(bridge)
            await self._engine.remove_network(bridge)
        except EdgeError as error:
            log.warning("The network %s stays for now: %s", bridge, error)

    async def survey(self) -> None:
        if self._overlay:
            try:
                support = GangSupport(uplink=await self._overlay.uplink(self._link_address))
            except EdgeError as error:
                support = GangSupport(problem=error.problem)
            if support != self.support:
                self.support = support
                self._changed()

    async def _bridges(self) -> list[str]:
        names = (network.name for network in await self._engine.networks())
        return [name for name in names if name.startswith(self._prefix) and len(name) == 15]

    def _name(self, gang: Gang) -> str:
        return f"{self._prefix}{gang.vni:08x}"

"""Keeps the rules that every agent is given."""

import asyncio
import socket
from contextlib import suppress

from sqlalchemy import select

from gpuyard.hub.network.settings import NetworkSettings
from gpuyard.hub.power.tables import BmcSetting
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.protocol.link import NetworkRules

RULES = Topic("network-rules")
LOOK_UP_AGAIN_S = 600
LOOK_UP_TIMEOUT_S = 3


class SiteRules:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._addresses: dict[str, set[str]] = {}  # of each BMC's host; a failed look-up keeps the last
        self.known = asyncio.Event()
        self.rules = NetworkRules()

    async def refresh(self, *, all_names: bool) -> None:
        settings, hosts = await self._hub.store.read(
            lambda db: (NetworkSettings.read(db), set(db.scalars(select(BmcSetting.host))))
        )
        await asyncio.gather(*(self._look_up(host) for host in hosts if all_names or host not in self._addresses))
        closed = {address for host in hosts for address in self._addresses[host]}
        rules = NetworkRules(reachable=tuple(settings.reachable), closed=tuple(sorted(closed)))
        if rules != self.rules:
            self.rules = rules
            self._hub.bus.publish([RULES])
        self.known.set()

    async def _look_up(self, host: str) -> None:
        self._addresses.setdefault(host, set())
        with suppress(OSError, UnicodeError):
            async with asyncio.timeout(LOOK_UP_TIMEOUT_S):
                found = await asyncio.get_running_loop().getaddrinfo(host, None, family=socket.AF_INET)
            self._addresses[host] = {str(entry[4][0]) for entry in found}


async def keep_network_rules(hub: Hub) -> None:
    with hub.bus.watching(NetworkSettings.topic(), Topic("power")) as watch:
        changed: set[Topic] = set()
        while True:
            await hub.service(SiteRules).refresh(all_names=not changed)
            changed = await watch.wait(LOOK_UP_AGAIN_S)

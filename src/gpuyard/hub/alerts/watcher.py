"""Looks the fleet over, and touches the database only when something has changed."""

import asyncio
from datetime import datetime, timedelta
from typing import get_args

from gpuyard.hub.alerts.rules import Sighting, follow
from gpuyard.hub.backups.hold import Hold
from gpuyard.hub.backups.schedule import Backups
from gpuyard.hub.health.troubles import THE_HUB, Kind, Trouble, troubles_of
from gpuyard.hub.hubs.duties import Standbys
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.pools.pools import Pools
from gpuyard.hub.power.status import UNDER_WAY, PowerStatus
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now

LOOK_INTERVAL_S = 2
START_GRACE = timedelta(seconds=30)  # for the agents to find a restarted hub
OFFLINE_GRACE = timedelta(seconds=4)  # for an agent to restart
REFRESH = timedelta(seconds=30)

_EVERY_KIND: frozenset[Kind] = frozenset(get_args(Kind))
_OF_GPUS: frozenset[Kind] = frozenset({"gpu-fault", "heat"})
_WITH_A_MOVING_FIGURE: frozenset[Kind] = frozenset({"heat", "disk"})


class Watcher:
    def __init__(self, hub: Hub, started_at: datetime) -> None:
        self._hub = hub
        self._written_at = self._due_at = started_at
        self._offline_since: dict[str, datetime] = {}
        self._gist: object = None

    async def look(self, at: datetime) -> None:
        sighting = self._sight(at)
        causes = {
            key: None if trouble.kind in _WITH_A_MOVING_FIGURE else trouble.cause
            for key, trouble in sighting.troubles.items()
        }
        gist = (causes, sighting.hidden, sighting.names)
        if gist != self._gist or not self._written_at <= at < self._due_at:
            closing_at = await self._hub.store.write(lambda db: follow(db, sighting, at))
            self._gist, self._written_at, self._due_at = gist, at, min(closing_at or at + REFRESH, at + REFRESH)

    def _sight(self, at: datetime) -> Sighting:
        servers = self._hub.fleet.servers()
        self._offline_since = {s.id: self._offline_since.get(s.id, at) for s in servers if not s.online}
        own, unknown = _of_the_hub(self._hub, at)
        troubles, hidden = {trouble.key: trouble for trouble in own}, {THE_HUB: unknown}
        for server in servers:
            if self._may_be_on_its_way(server, at):
                hidden[server.id] = _EVERY_KIND
                continue
            troubles |= {trouble.key: trouble for trouble in troubles_of(server)}
            if kinds := _hidden_kinds(server):
                hidden[server.id] = kinds
        return Sighting(troubles, hidden, frozenset(self._offline_since), {s.id: s.name for s in servers})

    def _may_be_on_its_way(self, server: LiveServer, at: datetime) -> bool:
        since = self._offline_since.get(server.id)
        # `abs`, or a clock that is set back would lengthen the grace by as much.
        return since is not None and abs(at - since) < (OFFLINE_GRACE if server.heard_at else START_GRACE)


def _of_the_hub(hub: Hub, at: datetime) -> tuple[list[Trouble], frozenset[Kind]]:
    """The troubles of no one server, and the kinds of which a hub that has just started knows nothing yet."""
    pools, standbys = hub.service(Pools).all(), hub.service(Standbys)
    found = [hub.service(Backups).trouble, hub.service(Hold).trouble(at), standbys.trouble]
    known: dict[Kind, bool] = {"pool": all(pool.has_tried for pool in pools), "standby": standbys.are_known}
    unknown = frozenset(kind for kind, is_known in known.items() if not is_known)
    return list(filter(None, [*found, *(pool.trouble for pool in pools)])), unknown


def _hidden_kinds(server: LiveServer) -> frozenset[Kind]:
    """A trouble that can no longer be seen has not ended."""
    if not server.online:
        return _EVERY_KIND if _is_being_switched(server.power) else _EVERY_KIND - {"offline"}
    return _OF_GPUS if server.report and server.report.gpu_problem else frozenset()


def _is_being_switched(power: PowerStatus) -> bool:
    """An attempt to bring a crashed server back is not yet the end of its trouble."""
    under_way = power.operation is not None and power.operation.state in UNDER_WAY
    return power.down_on_purpose and (under_way or power.state != "off")


async def watch_for_alerts(hub: Hub) -> None:
    watcher = Watcher(hub, now())
    while not hub.stopping.is_set():
        await watcher.look(now())
        await asyncio.sleep(LOOK_INTERVAL_S)

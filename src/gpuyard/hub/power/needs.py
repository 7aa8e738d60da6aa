"""Wakes a server for someone who reaches for a home or an image on it."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict
from gpuyard.hub.homes import places
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.demand import Demand
from gpuyard.hub.power.sleepers import WAKING
from gpuyard.hub.state import Hub
from gpuyard.hub.users.tables import User


async def require_home_awake(hub: Hub, user_id: str, and_server_id: str | None = None) -> None:
    """`and_server_id` is needed as well, as the target of a move is."""

    def able(db: Session) -> Sequence[LiveServer]:
        user = db.get(User, user_id)
        if user is None:
            return []
        home = places.home_of(db, user)
        return places.servers_with(hub.fleet, user, home) if home else hub.fleet.servers()

    if not any(server.power.asleep for server in hub.fleet.servers()):
        return
    groups = [await hub.store.read(able), [server] if (server := hub.fleet.find(and_server_id)) else []]
    require_awake(hub, *groups)


def require_awake(hub: Hub, *groups: Sequence[LiveServer]) -> None:
    """One of each group."""
    if needed := dict.fromkeys(filter(None, (wake_one_of(hub, group) for group in groups))):
        names = " and ".join(server.name for server in needed)
        raise Conflict(WAKING, f"This needs {names}, asleep until now and being woken; try again in a few minutes.")


def wake_one_of(hub: Hub, servers: Sequence[LiveServer]) -> LiveServer | None:
    """Unless one is awake already."""
    if any(each.online and not each.power.asleep for each in servers):
        return None
    sleepers = (each for each in servers if each.power.asleep and not each.record.is_cordoned())
    if server := min(sleepers, key=lambda each: (not each.power.waking, each.name), default=None):
        hub.service(Demand).need(server.id)
    return server

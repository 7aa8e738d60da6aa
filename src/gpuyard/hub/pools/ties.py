"""Which pool waiting work must go to, and why some cannot go to the one that it names."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.waiting import Profile
from gpuyard.hub.pools.tables import PRESENT, PoolHome
from gpuyard.hub.store.statements import among
from gpuyard.hub.workloads.tables import HOLDS, Workload
from gpuyard.protocol.builds import is_own_name
from gpuyard.scheduler.model import AGENTS, Wait

POOL_GONE = Wait("pool-gone", "Its pool was deleted; start a new container or task instead.", never=True)
_HOME_ON_ONE_NODE = Wait(
    "gang-tied", "Only one node of its pool can have a home at a time, so work on several cannot have it.", never=True
)


def is_in_a_cluster(profile: Profile) -> bool:
    return profile.pool_id not in (None, AGENTS)


class PoolTies:
    def __init__(self, db: Session, fleet: Fleet, profiles: Collection[Profile]) -> None:
        self._pools = {pool.id: pool for pool in db.scalars(PRESENT)}
        self._has_agents = bool(self._pools) and bool(fleet.with_agents())
        self._homes: Mapping[str, str] = {}  # by owner, the first pool that has one
        self._mounted: Mapping[tuple[str, str | None], str | None] = {}  # by owner and pool, the server
        if self._pools and (owner_ids := {profile.owner_id for profile in profiles if profile.home}):
            homes = db.scalars(select(PoolHome).where(among(PoolHome.user_id, owner_ids))).all()
            homes = sorted(homes, key=lambda home: -self._pools[home.pool_id].number)
            self._homes = {home.user_id: home.pool_id for home in homes}
            columns = select(Workload.owner_id, Workload.pool_id, Workload.assigned_server_id, Workload.wish)
            rows = db.execute(columns.where(among(Workload.owner_id, owner_ids), HOLDS, Workload.pool_id.is_not(None)))
            self._mounted = {(row.owner_id, row.pool_id): row.assigned_server_id for row in rows if row.wish.home}

    def pool_of(self, profile: Profile, has_folders: bool, has_agents_home: bool) -> str | None:
        """Work that names none goes where its files are, or it would find an empty home."""
        if not self._pools:
            return profile.pool_id if is_in_a_cluster(profile) else None
        if profile.pool_id:
            return profile.pool_id
        if _needs_an_agent(profile) or has_agents_home:
            return AGENTS
        at_home = self._homes.get(profile.owner_id) if profile.home else None
        if profile.home and profile.spans and not at_home:
            at_home = AGENTS if self._has_agents else next(iter(self._pools))
        return at_home or (AGENTS if has_folders and self._has_agents else None)

    def node_of(self, profile: Profile, pool_id: str | None) -> str | None:
        """The server that has the home now, where only one node at a time can."""
        return self._mounted.get((profile.owner_id, pool_id)) if self._has_one_node_home(profile, pool_id) else None

    def _has_one_node_home(self, profile: Profile, pool_id: str | None) -> bool:
        pool = self._pools.get(pool_id or "")
        return profile.home and pool is not None and pool.settings.home_access == "ReadWriteOnce"

    def refusal(self, profile: Profile, pool_id: str | None) -> Wait | None:
        if is_in_a_cluster(profile) and profile.pool_id not in self._pools:
            return POOL_GONE
        has_only_clusters = profile.pool_id is None and self._pools and not self._has_agents
        if (is_in_a_cluster(profile) or has_only_clusters) and (why := _needs_an_agent(profile)):
            return Wait("needs-an-agent", why, never=True)
        return _HOME_ON_ONE_NODE if profile.spans and self._has_one_node_home(profile, pool_id) else None


def explain_tie(profile: Profile, pool_id: str, has_agents_home: bool, wait: Wait) -> Wait:
    """For work that names no pool, and is held to one all the same."""
    if not wait.code.startswith(("no-free", "never-fits", "no-such-gpu", "no-servers")) or _needs_an_agent(profile):
        return wait
    what = "the owner's home" if has_agents_home or pool_id != AGENTS else "its shared folders"
    return replace(wait, reason=f"{wait.reason} It keeps to the pool that has {what}, unless it names another.")


def explain_node(wait: Wait) -> Wait:
    """For work that is held to the node that has its home."""
    if not wait.code.startswith(("no-free", "never-fits", "no-such-gpu")):
        return wait
    return replace(
        wait, reason=f"{wait.reason} The owner's other work has the home there, and only one node can at a time."
    )


def _needs_an_agent(profile: Profile) -> str | None:
    if profile.shares:
        return "Kubernetes gives out no shares of a GPU; ask for a whole one, or for a MIG profile."
    if profile.root:
        return "No pod in a Kubernetes pool runs as root; start without root, or on a server with an agent."
    if is_own_name(profile.image):
        return "An own image is only on servers with an agent; for a Kubernetes pool, use one from a registry."
    return None

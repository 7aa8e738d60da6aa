"""Keeps each pool's common network policy at the site's rules, also for pods that are running."""

import asyncio
import logging

from gpuyard.hub.errors import Conflict
from gpuyard.hub.network.rules import RULES, SiteRules
from gpuyard.hub.pools.pools import LivePool, Pools
from gpuyard.hub.pools.tables import POOLS
from gpuyard.hub.state import Hub
from gpuyard.kube.api import ApiError, path_of
from gpuyard.kube.objects.network import COMMON, common_policy

logger = logging.getLogger("gpuyard.hub")

AGAIN_S = 60  # as an agent restores its rules


async def fence_pools(hub: Hub) -> None:
    site = hub.service(SiteRules)
    with hub.bus.watching(RULES, POOLS) as changed:
        await site.known.wait()
        while True:
            # The connection of a pool that has just been changed is about to be closed.
            online = [pool for pool in hub.service(Pools).all() if (pool.status, pool.tried) == ("online", pool.setup)]
            if online:
                await hub.store.leading()
                await asyncio.gather(*(_fence(pool, site) for pool in online))
            await changed.wait(AGAIN_S)


async def _fence(pool: LivePool, site: SiteRules) -> None:
    policy = common_policy(site.rules)
    policy["spec"]["ingress"] = None  # or one that someone added would stay
    try:
        if not await pool.api.call_unless(
            404, "PATCH", path_of("networkpolicies", pool.namespace, COMMON), policy, dict
        ):
            await pool.api.create(path_of("networkpolicies", pool.namespace), policy)
    except (ApiError, Conflict) as error:
        logger.warning("The network policy of the pool %r may be out of date. %s", pool.name, error)

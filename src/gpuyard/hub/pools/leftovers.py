"""Deletes the pods that carried files for a gateway that was stopped before it could. They end by themselves."""

import asyncio
from contextlib import suppress

from gpuyard.hub.errors import Conflict
from gpuyard.hub.pools.pools import LivePool, Pools
from gpuyard.hub.state import Hub
from gpuyard.kube.api import ApiError, path_of
from gpuyard.kube.mirror import Page
from gpuyard.kube.objects.helpers import HELPER_LABEL, UNWANTED_AFTER_S
from gpuyard.kube.seen import Pod


async def clear_helper_pods(hub: Hub) -> None:
    while True:
        await asyncio.sleep(2 * UNWANTED_AFTER_S)
        for pool in hub.service(Pools).all():
            with suppress(ApiError, Conflict):  # the pool's status tells of that
                await clear(pool)


async def clear(pool: LivePool) -> None:
    own = f"{HELPER_LABEL}={pool.id}"
    page = await pool.api.call("GET", path_of("pods", pool.namespace), None, Page[Pod], labelSelector=own)
    for pod in page.items or ():
        if pod.is_finished:
            path = path_of("pods", pool.namespace, pod.name)
            await pool.api.call_unless(404, "DELETE", path, {"preconditions": {"uid": pod.uid}})

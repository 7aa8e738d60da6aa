"""A node has no agent, so the hub answers the calls that would go to one."""

import asyncio
from typing import TypeVar, cast

from gpuyard.hub.errors import Conflict
from gpuyard.hub.live.link import Link
from gpuyard.hub.pools import reach
from gpuyard.hub.pools.node import LiveNode
from gpuyard.hub.pools.pools import LivePool
from gpuyard.kube.api import ApiError
from gpuyard.protocol.calls import Request
from gpuyard.protocol.usage import ReadUsage, Usage

T = TypeVar("T")


class NodeLink(Link):
    def __init__(self, pool: LivePool, node: LiveNode) -> None:
        self._pool, self._node = pool, node

    async def call(self, request: Request, shape: type[T], timeout_s: float) -> T:
        if isinstance(request, ReadUsage):  # nothing measures a pod, and no samples is not zero
            return cast(T, Usage())
        if type(request) not in reach.ANSWERERS:
            self._node.require_agent("it has no agent that could do this")
        try:
            async with asyncio.timeout(timeout_s):
                return cast(T, await reach.ANSWERERS[type(request)](self._pool, self._node, request))
        except TimeoutError as error:
            raise Conflict("server-slow", f"The cluster did not answer within {timeout_s:g} s.") from error
        except ApiError as error:
            raise Conflict("cluster-refused" if error.status else "cluster-unreachable", error.reason) from error

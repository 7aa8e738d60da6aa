"""A node has no agent, so the hub answers the calls that would go to one."""

from typing import TypeVar, cast

from gpuyard.hub.live.link import Link
from gpuyard.hub.pools.node import LiveNode
from gpuyard.hub.pools.pools import LivePool
from gpuyard.protocol.calls import Request
from gpuyard.protocol.load import LoadSeries, ReadLoad

T = TypeVar("T")


class NodeLink(Link):
    def __init__(self, pool: LivePool, node: LiveNode) -> None:
        self._pool, self._node = pool, node

    async def call(self, request: Request, shape: type[T], timeout_s: float) -> T:
        if not isinstance(request, ReadLoad):
            self._node.require_agent("it has no agent that could do this")
        return cast(T, LoadSeries())  # nothing measures a pod, and no samples is not zero

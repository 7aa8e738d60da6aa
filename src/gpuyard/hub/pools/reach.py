"""The way into pods: what a node answers in an agent's place, and what a run has for the hub to fetch."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from gpuyard.hub.pools.node import LiveNode
from gpuyard.hub.pools.pools import LivePool
from gpuyard.kube.seen import Pod
from gpuyard.protocol.results import Left
from gpuyard.protocol.workloads import ENDED, ContainerSpec, WorkloadStatus

ANSWERERS: dict[type, Callable[[LivePool, LiveNode, Any], Awaitable[Any]]] = {}


def with_files(status: WorkloadStatus, pod: Pod | None, spec: ContainerSpec) -> WorkloadStatus:
    return replace(status, left=Left()) if status.phase in ENDED else status

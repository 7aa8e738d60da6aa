"""Carries out an errand in a pod, at the far end of a tunnel that looks like an agent's."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import reduce
from operator import or_
from typing import Any

import msgspec
from msgspec.structs import replace

from gpuyard.gateway.line import Line
from gpuyard.gateway.pods.clusters import Clusters
from gpuyard.gateway.pods.code import receive_code
from gpuyard.gateway.pods.files import serve_files
from gpuyard.gateway.pods.forwarding import connect
from gpuyard.gateway.pods.helpers import Helpers
from gpuyard.gateway.pods.loopback import tunnel_pair
from gpuyard.gateway.pods.messages import InPod, Way
from gpuyard.gateway.pods.outputs import send_outputs
from gpuyard.gateway.pods.programs import Container
from gpuyard.gateway.pods.terminal import run_exec
from gpuyard.gateway.stalls import USER_ID
from gpuyard.protocol.connect import Connect
from gpuyard.protocol.exec import Exec
from gpuyard.protocol.files.errands import ContainerFiles, HomeFiles
from gpuyard.protocol.results import ReceiveCode, SendOutputs
from gpuyard.protocol.tunnel import Tunnel, TunnelError

MAX_STREAMS = 8192
MAX_STREAMS_OF_A_USER = 512
MAX_COPIES_OF_A_USER = 16  # each can keep lists of folders in the gateway's memory

# Each tells Ready once it has begun. A TunnelError reaches the other end as Failed.
RUNNERS: dict[type, Callable[[Any, Tunnel, Container], Awaitable[None]]] = {
    Connect: connect,
    Exec: run_exec,
    ContainerFiles: serve_files,
    HomeFiles: serve_files,
    ReceiveCode: receive_code,
    SendOutputs: send_outputs,
}
_ERRAND: msgspec.json.Decoder[Any] = msgspec.json.Decoder(reduce(or_, RUNNERS))

log = logging.getLogger("gpuyard.gateway")


class PodErrands:
    def __init__(self, hub: Line) -> None:
        self.clusters = Clusters()
        self._helpers = Helpers(self.clusters, hub)
        self._running: set[asyncio.Task[None]] = set()
        self._counts: Counter[tuple[str | None, str]] = Counter()

    @asynccontextmanager
    async def open(self, way: Way, errand: msgspec.Raw) -> AsyncIterator[Tunnel]:
        """Raises TunnelError."""
        asked, user_id = _ERRAND.decode(errand), USER_ID.get()
        is_copy = isinstance(asked, ContainerFiles | HomeFiles)
        what, most = ("copies", MAX_COPIES_OF_A_USER) if is_copy else ("connections", MAX_STREAMS_OF_A_USER)
        if user_id and self._counts[user_id, what] >= most:
            raise TunnelError("too-many-open", f"One user can have {most} {what} open in pods; close some first.")
        if len(self._running) >= MAX_STREAMS:
            raise TunnelError("server-busy", f"The hub has {MAX_STREAMS:,} connections open to pods; try again later.")
        near, far = tunnel_pair()
        task = asyncio.create_task(self._carry_out(way, asked, far))
        self._running.add(task)
        self._counts[user_id, what] += 1
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: self._counts.subtract([(user_id, what)]))
        try:
            yield near
        finally:
            task.cancel()  # it may wait on a pod that does not read; it hangs up in its own time

    async def _carry_out(self, way: Way, errand: object, tunnel: Tunnel) -> None:
        with suppress(TunnelError):
            async with tunnel, AsyncExitStack() as held:
                try:
                    if isinstance(way, InPod):
                        container = Container(self.clusters.pods_in(way.namespace), way.name, way.container)
                    else:
                        container = await held.enter_async_context(self._helpers.using(way))
                    if isinstance(errand, SendOutputs):
                        errand = replace(errand, workload_id=way.outputs)
                    await RUNNERS[type(errand)](errand, tunnel, container)
                except TunnelError:
                    raise
                except Exception as error:
                    log.exception("An errand in a pod failed")
                    detail = "The hub met an unexpected error; its log has the details."
                    raise TunnelError("internal-error", detail) from error

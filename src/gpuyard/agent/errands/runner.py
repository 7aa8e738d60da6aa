"""Dials the gateway for an errand, and carries it out."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import reduce
from operator import or_
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import msgspec

from gpuyard.agent.bugs import problem_of
from gpuyard.agent.edges import EdgeError
from gpuyard.agent.errands.allowance import Allowance
from gpuyard.agent.errands.desk import Desk
from gpuyard.agent.errands.terminal import run_exec
from gpuyard.agent.files import errands as files
from gpuyard.agent.link.membership import why_unreachable
from gpuyard.agent.results import errands as results
from gpuyard.protocol.builds import ReceiveBuild, SendBuild, TakeContext
from gpuyard.protocol.calls import TUNNEL_PATH, OpenTunnel
from gpuyard.protocol.connect import Connect
from gpuyard.protocol.exec import Exec
from gpuyard.protocol.files.errands import ContainerFiles, HomeFiles
from gpuyard.protocol.homes import ReceiveHome, SendHome
from gpuyard.protocol.results import ReceiveCode, SendLogs, SendOutputs
from gpuyard.protocol.tunnel import MAX_FRAME_BYTES, Ready, Tunnel, TunnelError, carry_stream
from gpuyard.shared.dialling import open_socket
from gpuyard.shared.race import race

MAX_TUNNELS = 2048
MAX_TUNNELS_OF_AN_OWNER = 512


async def _connect(errand: Connect, tunnel: Tunnel, desk: Desk) -> None:
    reader, writer = await desk.edges.engine.connect(desk.running(errand.workload_id).container_id, errand.port)
    try:
        await tunnel.tell(Ready())
        await race(carry_stream(tunnel, reader, writer), tunnel.until_gone())
    finally:
        writer.close()


# Each tells Ready once it has begun. An EdgeError or a TunnelError reaches the other end as Failed.
RUNNERS: dict[type, Callable[[Any, Tunnel, Desk], Awaitable[None]]] = {
    Connect: _connect,
    TakeContext: lambda errand, tunnel, desk: desk.workshop.take_context(errand, tunnel),
    SendBuild: lambda errand, tunnel, desk: desk.workshop.send(errand, tunnel),
    ReceiveBuild: lambda errand, tunnel, desk: desk.workshop.receive(errand, tunnel),
    Exec: run_exec,
    SendHome: lambda errand, tunnel, desk: desk.moves.send(errand, tunnel),
    ReceiveHome: lambda errand, tunnel, desk: desk.moves.receive(errand, tunnel),
    ContainerFiles: files.in_container,
    HomeFiles: files.in_home,
    SendLogs: results.send_logs,
    SendOutputs: results.send_outputs,
    ReceiveCode: lambda errand, tunnel, desk: desk.runs.code.receive(errand.code_id, tunnel),
}
_ERRAND: msgspec.json.Decoder[Any] = msgspec.json.Decoder(reduce(or_, RUNNERS))


class Errands:
    def __init__(self, desk: Desk, session: aiohttp.ClientSession, hub: str, tasks: asyncio.TaskGroup) -> None:
        self._desk = desk
        self._session = session
        self.hub = hub  # that of the link
        self._tasks = tasks
        self._sending_logs: asyncio.Task[None] | None = None
        self.tunnels = Allowance("connections", MAX_TUNNELS, MAX_TUNNELS_OF_AN_OWNER)

    async def begin(self, request: OpenTunnel) -> None:
        """The errand goes on by itself, also while the link is down."""
        errand = _ERRAND.decode(request.errand)
        entry = self._desk.entry(errand.workload_id) if isinstance(errand, Connect | Exec) else None
        with ExitStack() as held:
            held.enter_context(self.tunnels.taken(entry.order.spec.owner.uid if entry else None))
            tunnel = await self._dial(request)
            running = self._tasks.create_task(self._carry_out(errand, tunnel, held.pop_all()))
        if isinstance(errand, SendLogs):
            # The gateway of a hub that hangs would go on writing the logs that its successor's writes.
            if self._sending_logs:
                self._sending_logs.cancel()
            self._sending_logs = running

    async def _dial(self, request: OpenTunnel) -> Tunnel:
        url = self._gateway(request)
        try:
            socket = await open_socket(
                self._session,
                url + TUNNEL_PATH,
                headers={"Authorization": f"Bearer {request.secret}"},
                compress=0,
                max_msg_size=MAX_FRAME_BYTES,
            )
        except (aiohttp.ClientError, OSError) as error:
            detail = f"The server cannot reach the hub's gateway at {url}: {why_unreachable(error)}. Open that port."
            raise EdgeError("gateway-unreachable", detail) from error
        return Tunnel(socket)

    async def _carry_out(self, errand: object, tunnel: Tunnel, held: ExitStack) -> None:
        with held, suppress(TunnelError):
            async with tunnel:
                try:
                    await RUNNERS[type(errand)](errand, tunnel, self._desk)
                except TunnelError:
                    raise
                except Exception as error:
                    problem = problem_of(error)
                    raise TunnelError(problem.code, problem.detail) from error

    def _gateway(self, request: OpenTunnel) -> str:
        hub = urlsplit(self.hub)
        if request.url and urlsplit(request.url).scheme in ("https", hub.scheme):
            return request.url.rstrip("/")
        host = hub.netloc.removesuffix(f":{hub.port}")
        return f"{hub.scheme}://{host}:{request.port}"

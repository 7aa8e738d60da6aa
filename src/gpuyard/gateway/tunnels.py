"""Getting a tunnel to a server: the hub tells its agent to dial, with a secret that only that agent learns.

A pool's node has no agent, and the gateway is then the tunnel's other end too.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web

from gpuyard.gateway.line import Line
from gpuyard.gateway.messages import Dial, Job
from gpuyard.gateway.pods.errands import PodErrands
from gpuyard.gateway.pods.messages import Way
from gpuyard.gateway.stalls import USER_ID
from gpuyard.gateway.strangers import trust
from gpuyard.protocol.tunnel import CLOSE_TIMEOUT_S, MAX_FRAME_BYTES, Ready, Tunnel, TunnelError

READY_TIMEOUT_S = 60


async def accept(request: web.Request, max_frame_bytes: int) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(compress=False, max_msg_size=max_frame_bytes)
    await socket.prepare(request)
    return socket


class Tunnels:
    def __init__(self, hub: Line) -> None:
        self._hub = hub
        self.pods = PodErrands(hub)
        self._awaited: dict[str, tuple[asyncio.Future[Tunnel], asyncio.Future[bool], str | None]] = {}

    @asynccontextmanager
    async def open(self, job: Job) -> AsyncIterator[Tunnel]:
        """Once the agent has said Ready. Raises TunnelError."""
        secret, was_cancelled = secrets.token_urlsafe(32), False
        finished: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        arrived: asyncio.Future[Tunnel] = asyncio.get_running_loop().create_future()
        self._awaited[secret] = arrived, finished, USER_ID.get()
        try:
            async with AsyncExitStack() as held:
                try:
                    async with asyncio.timeout(READY_TIMEOUT_S):
                        way = await self._hub.ask(Dial(job, secret), Way | None)
                        tunnel = await (held.enter_async_context(self.pods.open(way, job.errand)) if way else arrived)
                        await tunnel.expect(Ready)
                except TimeoutError as error:
                    detail = f"The server did not answer within {READY_TIMEOUT_S} s."
                    raise TunnelError("server-slow", detail) from error
                yield tunnel
        except asyncio.CancelledError:
            was_cancelled = True
            raise
        finally:
            self._awaited.pop(secret, None)
            finished.set_result(was_cancelled)

    async def take(self, request: web.Request) -> web.StreamResponse:
        """The route that agents dial."""
        awaited = self._awaited.pop(request.headers.get("Authorization", "").removeprefix("Bearer "), None)
        if awaited is None:
            raise web.HTTPUnauthorized
        arrived, finished, user_id = awaited
        trust(request, user_id, is_tunnel=True)
        socket = await accept(request, MAX_FRAME_BYTES)
        async with Tunnel(socket) as tunnel:
            if not arrived.done():
                arrived.set_result(tunnel)
                was_cancelled = await asyncio.shield(finished)
                # The close waits behind data that a program may never read, and its agent would never hang it up.
                if transport := request.transport:
                    is_flooded = was_cancelled and not transport.is_reading()  # it would keep its buffers meanwhile
                    asyncio.get_running_loop().call_later(0 if is_flooded else CLOSE_TIMEOUT_S / 2, transport.abort)
        return socket

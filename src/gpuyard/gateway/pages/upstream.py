"""Connections to containers' ports. Each costs a dial by the agent, so those that speak HTTP are kept for reuse."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from gpuyard.gateway.messages import job
from gpuyard.gateway.pages.messages import Locate
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.connect import Connect
from gpuyard.protocol.tunnel import CHUNK_BYTES, Tunnel, TunnelCut, TunnelError
from gpuyard.shared.race import race

MAX_REQUESTS_TO_A_PORT = 256  # at once; more wait their turn
KEEP_IDLE_S = 60


@asynccontextmanager
async def tunnel_to(gateway: Gateway, workload_id: str, port: int) -> AsyncIterator[Tunnel]:
    """Raises TunnelError."""
    server_id = await gateway.hub.ask(Locate(workload_id), str)
    async with gateway.tunnels.open(job(server_id, Connect(workload_id=workload_id, port=port))) as tunnel:
        yield tunnel


class _Handler(ResponseHandler):
    """A pod's node says only after Ready that nothing listens. The request then fails with that, not with the close."""

    why: TunnelError | None = None

    def set_exception(self, exc: Any, *cause: Any) -> None:
        super().set_exception(self.why or exc, *cause)


class TunnelConnector(aiohttp.BaseConnector):
    """Takes a URL's host for a workload's id. It looks up no name and dials no address."""

    def __init__(self, gateway: Gateway) -> None:
        super().__init__(limit=0, limit_per_host=MAX_REQUESTS_TO_A_PORT, keepalive_timeout=KEEP_IDLE_S)
        self._gateway = gateway
        self._carrying: set[asyncio.Task[None]] = set()

    async def _create_connection(self, req: aiohttp.ClientRequest, *_: Any, **__: Any) -> ResponseHandler:
        workload_id, port = req.url.raw_host or "", req.url.port or 0
        loop = asyncio.get_running_loop()
        handler = _Handler(loop)
        async with AsyncExitStack() as stack:
            tunnel = await stack.enter_async_context(tunnel_to(self._gateway, workload_id, port))
            near, far = socket.socketpair()  # aiohttp wants a transport, and this one slows a fast sender by itself
            reader, writer = await asyncio.open_connection(sock=far, limit=CHUNK_BYTES)
            task = asyncio.create_task(_carry(stack.pop_all(), tunnel, reader, writer, handler))
        self._carrying.add(task)
        task.add_done_callback(self._carrying.discard)
        await loop.create_connection(lambda: handler, sock=near)
        if handler.why:
            raise handler.why
        return handler


async def _carry(
    held: AsyncExitStack, tunnel: Tunnel, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, handler: _Handler
) -> None:
    async with held:
        why = await carry_both_ways(tunnel, reader, writer)
        handler.why = why if why and why.code == "port-closed" else None


async def carry_both_ways(
    tunnel: Tunnel, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> TunnelError | None:
    """Until either end closes. HTTP has no use for half a connection, and an app could hold that open for ever."""

    async def inwards() -> None:
        while data := await reader.read(CHUNK_BYTES):
            with suppress(TunnelCut):  # what it said last may still wait to be read
                await tunnel.send(data)

    async def outwards() -> None:
        async for data in tunnel.chunks():
            if writer.is_closing():
                return
            writer.write(data)
            await writer.drain()

    try:
        with suppress(OSError):
            await race(inwards(), outwards())
    except TunnelError as error:
        return error
    finally:
        writer.close()
    return None

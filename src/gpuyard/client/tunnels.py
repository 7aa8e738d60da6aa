"""Going through the hub's gateway with a ticket. aiohttp is slow to import, so import this only where it is used."""

import asyncio
import sys
from collections.abc import AsyncIterator, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import aiohttp
from msgspec import Struct

from gpuyard.client.connection import OnProgress
from gpuyard.client.errors import Unreachable
from gpuyard.client.settings import Settings
from gpuyard.client.trust import tls_context
from gpuyard.protocol.tunnel import MAX_FRAME_BYTES, Done, EndOfData, Ready, Tunnel, TunnelCut
from gpuyard.shared.dialling import open_socket
from gpuyard.shared.tuning import reuse_large_buffers

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run  # asyncio's own loop reads TLS in Python, a record at a time

T = TypeVar("T")
_CONNECT_TIMEOUT_S = 10


@asynccontextmanager
async def open_tunnel(settings: Settings, ticket_url: str) -> AsyncIterator[Tunnel]:
    """Once the server is ready. Raises TunnelError with the server's reason."""
    reuse_large_buffers()
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT_S), trust_env=not settings.loopback
    ) as session:
        try:
            socket = await open_socket(session, ticket_url, ssl=tls_context(settings), max_msg_size=MAX_FRAME_BYTES)
        except (aiohttp.ClientError, OSError) as error:
            gateway = urlsplit(ticket_url).netloc
            raise Unreachable(f"The hub's gateway at {gateway} cannot be reached; is that port open?") from error
        async with Tunnel(socket) as tunnel:
            await tunnel.expect(Ready)
            yield tunnel


def send_all(
    settings: Settings,
    ticket_url: str,
    parts: Iterable[bytes | Struct],
    total_bytes: int,
    on_progress: OnProgress | None,
) -> None:
    """Data, and any notes between it. It returns once the other end has it all."""

    async def send() -> None:
        done_bytes = 0
        async with open_tunnel(settings, ticket_url) as tunnel:
            with suppress(TunnelCut):  # the other end's reason may wait to be read
                for part in parts:
                    await (tunnel.send(part) if isinstance(part, bytes) else tunnel.tell(part))
                    if on_progress and isinstance(part, bytes):
                        on_progress(done_bytes := done_bytes + len(part), total_bytes)
                await tunnel.tell(EndOfData())
            await tunnel.expect(Done)

    run_to_end(send())


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """As `asyncio.run`, but also in a notebook, whose thread has an event loop already. An interrupt cancels it."""
    interrupted: Future[None] = Future()

    async def until_interrupted() -> T:
        task = asyncio.create_task(work)
        asyncio.wrap_future(interrupted).add_done_callback(lambda _: task.cancel())
        return await task

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(run, until_interrupted()).result()
            except KeyboardInterrupt:
                interrupted.cancel()
                raise
    return run(work)

"""Going through the hub's gateway with a ticket. aiohttp is slow to import, so import this only where it is used."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp

from gpuyard.client.errors import Unreachable
from gpuyard.client.settings import Settings
from gpuyard.client.trust import tls_context
from gpuyard.protocol.tunnel import MAX_FRAME_BYTES, Ready, Tunnel

_CONNECT_TIMEOUT_S = 10


@asynccontextmanager
async def open_tunnel(settings: Settings, ticket_url: str) -> AsyncIterator[Tunnel]:
    """Once the server is ready. Raises TunnelError with the server's reason."""
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT_S), trust_env=not settings.loopback
    ) as session:
        try:
            socket = await session.ws_connect(ticket_url, ssl=tls_context(settings), max_msg_size=MAX_FRAME_BYTES)
        except (aiohttp.ClientError, OSError) as error:
            gateway = urlsplit(ticket_url).netloc
            raise Unreachable(f"The hub's gateway at {gateway} cannot be reached; is that port open?") from error
        async with Tunnel(socket) as tunnel:
            await tunnel.expect(Ready)
            yield tunnel

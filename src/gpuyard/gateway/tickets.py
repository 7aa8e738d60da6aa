"""The WebSockets that a ticket opens. The plain kind joins its holder to the tunnel of its job."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from aiohttp import web

from gpuyard.gateway.messages import Job
from gpuyard.gateway.permits import Purpose
from gpuyard.gateway.state import Gateway
from gpuyard.gateway.strangers import trust
from gpuyard.gateway.tunnels import accept
from gpuyard.protocol.tunnel import Ready, Tunnel, TunnelError, splice

MAX_CLIENT_FRAME_BYTES = 320 * 1024  # a chunk and its head. Each connection can keep one that is never finished


def take_tickets(
    gateway: Gateway,
    path: str,
    kind: type[Purpose],
    work: Callable[[Gateway, Purpose, Tunnel], Coroutine[Any, Any, None]],
) -> None:
    """At `path`/TICKET, `work` runs for as long as the holder's permit lasts."""

    async def take(request: web.Request) -> web.StreamResponse:
        # No cookie counts here, so a page of another origin gains nothing by opening it.
        socket = await accept(request, MAX_CLIENT_FRAME_BYTES)
        with suppress(TunnelError):
            async with Tunnel(socket) as client:
                with await gateway.permits.redeem(request.match_info["ticket"], kind) as permit:
                    trust(request, permit.user_id)
                    await permit.run(work(gateway, permit.purpose, client))
        return socket

    gateway.main.router.add_get(f"{path}/{{ticket}}", take)


async def add_to(gateway: Gateway) -> None:
    take_tickets(gateway, "/tickets", Job, _join)


async def _join(gateway: Gateway, job: Job, client: Tunnel) -> None:
    async with gateway.tunnels.open(job) as server:
        await client.tell(Ready())
        await splice(client, server)

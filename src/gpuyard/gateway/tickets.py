"""Joins whoever holds a ticket to the tunnel of its job."""

from contextlib import suppress

from aiohttp import web

from gpuyard.gateway.messages import Job
from gpuyard.gateway.state import Gateway
from gpuyard.gateway.tunnels import accept
from gpuyard.protocol.tunnel import Ready, Tunnel, TunnelError, splice


async def add_to(gateway: Gateway) -> None:
    async def join(client: Tunnel, job: Job) -> None:
        async with gateway.tunnels.open(job) as server:
            await client.tell(Ready())
            await splice(client, server)

    async def take(request: web.Request) -> web.StreamResponse:
        # No cookie counts here, so a page of another origin gains nothing by opening it.
        socket = await accept(request)
        with suppress(TunnelError):
            async with Tunnel(socket) as client:
                with await gateway.permits.redeem(request.match_info["ticket"], Job) as permit:
                    await permit.run(join(client, permit.purpose))
        return socket

    gateway.main.router.add_get("/tickets/{ticket}", take)

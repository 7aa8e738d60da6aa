"""Gives each owner's pages an origin: a subdomain on the main port, or else a port of their own."""

import asyncio
from contextlib import suppress
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from gpuyard.gateway.pages.door import Door
from gpuyard.gateway.pages.messages import AskLayout, Layout, ListenFor
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.tunnel import TunnelError

_USE = "pages of "


async def add_to(gateway: Gateway) -> None:
    layout = await gateway.hub.ask(AskLayout(), Layout)
    door = Door(gateway, layout)
    if layout.domain:
        _serve_subdomains(gateway, door, layout.domain)
    else:
        await _serve_ports(gateway, door)


def _serve_subdomains(gateway: Gateway, door: Door, domain: str) -> None:
    @web.middleware
    async def by_host(request: web.Request, handler: Handler) -> web.StreamResponse:
        owner_id, _, parent = request.host.lower().partition(":")[0].partition(".")
        is_owner = parent == domain and len(owner_id) == 16 and set(owner_id) <= set("0123456789abcdef")
        return await door.answer(owner_id, request) if is_owner else await handler(request)

    gateway.main.middlewares.append(by_host)


async def _serve_ports(gateway: Gateway, door: Door) -> None:
    ports: dict[str, int] = {}
    opening = asyncio.Lock()

    async def listen_for(question: ListenFor) -> int:
        async with opening:
            if question.owner_id not in ports:
                app = web.Application()
                app.router.add_route("*", r"/{path:[\s\S]*}", partial(door.answer, question.owner_id))
                ports[question.owner_id] = await gateway.serve(app, gateway.ports.listen(_USE + question.owner_id))
            return ports[question.owner_id]

    gateway.answerers[ListenFor] = listen_for
    for use in gateway.ports.uses():  # bookmarks come straight to these
        if use.startswith(_USE):
            with suppress(TunnelError):
                await listen_for(ListenFor(use.removeprefix(_USE)))

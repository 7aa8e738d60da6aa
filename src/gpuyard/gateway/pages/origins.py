"""Gives each owner's pages an origin: a subdomain on the main port, or else a port of their own."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web
from aiohttp.typedefs import Handler

from gpuyard.gateway.pages.door import Door
from gpuyard.gateway.pages.loans import Loans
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


@dataclass
class _Origin:
    door: Door
    owner_id: str
    port: int = 0

    async def answer(self, request: web.Request) -> web.StreamResponse:
        return await self.door.answer(self.owner_id, request)


async def _serve_ports(gateway: Gateway, door: Door) -> None:
    origins: dict[str, _Origin] = {}
    loans = Loans(gateway.folder)
    opening = asyncio.Lock()

    async def open_new(owner_id: str) -> _Origin:
        origin, app = _Origin(door, owner_id), web.Application()
        app.router.add_route("*", r"/{path:[\s\S]*}", origin.answer)
        origin.port = await gateway.serve(app, gateway.ports.listen(_USE + owner_id))
        return origin

    def take_over(overdue_id: str, owner_id: str) -> _Origin:
        gateway.ports.assign(origins[overdue_id].port, _USE + owner_id)
        loans.end(overdue_id)
        origin = origins.pop(overdue_id)
        origin.owner_id = owner_id
        return origin

    async def listen_for(question: ListenFor) -> int:
        owner_id, today = question.owner_id, datetime.now(UTC).date()
        async with opening:
            if owner_id not in origins:
                try:
                    origins[owner_id] = await open_new(owner_id)
                except TunnelError:
                    if not (overdue_id := loans.longest_overdue(origins.keys() - door.visits.owner_ids(), today)):
                        raise
                    origins[owner_id] = take_over(overdue_id, owner_id)
            if question.borrows:
                loans.renew(owner_id, today)
            return origins[owner_id].port

    for use in gateway.ports.uses():  # bookmarks come straight to these
        if use.startswith(_USE):
            owner_id = use.removeprefix(_USE)
            with suppress(TunnelError):
                origins[owner_id] = await open_new(owner_id)
    gateway.answerers[ListenFor] = listen_for

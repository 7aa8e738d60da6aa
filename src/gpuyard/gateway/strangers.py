"""A connection is a stranger's, except while it serves a request that has shown a ticket, a cookie or a secret."""

import asyncio
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from gpuyard.shared.guests import Guest, Guests, InFront

MAX_STRANGER_BYTES = 2 * 2**20  # an upload's first part arrives before its cookie is looked at
_COPIES = 3  # aiohttp has a header in its buffer, as bytes and as text


class Stranger(InFront):
    def __init__(self, guests: Guests, inner: web.RequestHandler) -> None:
        super().__init__(inner)
        self._guests = guests
        self._guest: Guest | None = None
        self._transport: asyncio.Transport | None = None
        self._received_bytes = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.inner.connection_made(transport)
        self.wait()

    def data_received(self, data: bytes) -> None:
        if guest := self._guest:
            self._received_bytes += len(data)
            if self._received_bytes > MAX_STRANGER_BYTES:
                guest.cut()
                return
            guest.hold(self._received_bytes * _COPIES)
        self.inner.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.trust()
        self._transport = None
        super().connection_lost(exc)

    def wait(self) -> None:
        if self._transport:
            self._guest = self._guest or Guest(self._guests, self._transport)
            self._guest.expect(self._guests.patience_s, self._transport.close)

    def trust(self) -> None:
        if self._guest:
            self._guest.leave()
        self._guest, self._received_bytes = None, 0


@web.middleware
async def as_stranger(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.transport is None:
        raise web.HTTPBadRequest  # it has gone
    stranger = cast(Stranger, request.transport.get_protocol())
    stranger.wait()
    try:
        return await handler(request)
    finally:
        stranger.wait()


def trust(request: web.Request) -> None:
    """Until this request ends, it may take any time and send any amount."""
    if request.transport and isinstance(stranger := request.transport.get_protocol(), Stranger):
        stranger.trust()

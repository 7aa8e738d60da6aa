"""A connection is a stranger's, except while it serves a request that has shown a ticket, a cookie or a secret."""

import asyncio
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from gpuyard.gateway.stalls import Stalls
from gpuyard.shared.guests import CROWDED, Guest, Guests, InFront

MAX_STRANGER_BYTES = 2 * 2**20  # an upload's first part arrives before its cookie is looked at
_COPIES = 3  # aiohttp has a header in its buffer, as bytes and as text
_WRITE_BUFFER_BYTES = 64 * 1024  # TLS would take 512 KiB before it tells of a wait
_CROWDED = (
    "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain\r\nConnection: close\r\n"
    f"Content-Length: {len(CROWDED) + 1}\r\n\r\n{CROWDED}\n"
).encode()


class Stranger(InFront):
    def __init__(self, guests: Guests, stalls: Stalls, inner: web.RequestHandler) -> None:
        super().__init__(inner)
        self._guests, self._stalls = guests, stalls
        self._guest: Guest | None = None
        self._transport: asyncio.Transport | None = None
        self._received_bytes = 0
        self._user_id: str | None = None  # of the last request that was trusted
        self._is_tunnel = self.is_answering = False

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
        self.note_unread()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.note_stall()

    def note_unread(self) -> None:
        """What a tunnel brings waits for a client's connection, which counts for both."""
        if self._user_id and not self._is_tunnel and self._transport and not self._transport.is_reading():
            self.note_stall()

    def note_stall(self) -> None:
        if self._user_id:
            self._stalls.note(self._user_id, self)

    def is_stalled(self) -> bool:
        if (transport := self._transport) is None:
            return False
        return transport.get_write_buffer_size() > 0 or not (self._is_tunnel or transport.is_reading())

    def cut(self) -> None:
        """A sentence would only wait behind the rest."""
        if self._transport:
            self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self.trust()
        self._transport = None
        super().connection_lost(exc)

    def wait(self) -> None:
        if self._transport:
            self._guest = self._guest or Guest(self._guests, self._transport, self._tell_why)
            self._guest.expect(self._guests.patience_s, self._transport.close)

    def trust(self) -> None:
        if self._guest:
            self._guest.leave()
        self._guest, self._received_bytes = None, 0

    def belong_to(self, user_id: str, is_tunnel: bool) -> None:
        self._user_id, self._is_tunnel = user_id, is_tunnel
        if self._transport:
            self._transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)
        self.note_unread()

    def _tell_why(self) -> None:
        if self._transport and not self.is_answering:
            self._transport.write(_CROWDED)


@web.middleware
async def as_stranger(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.transport is None:
        raise web.HTTPBadRequest  # it has gone
    stranger = cast(Stranger, request.transport.get_protocol())
    stranger.wait()
    stranger.is_answering = True
    try:
        return await handler(request)
    finally:
        stranger.is_answering = False
        stranger.wait()


def trust(request: web.Request, user_id: str | None, *, is_tunnel: bool = False) -> None:
    """Until this request ends, it may take any time and send any amount."""
    if request.transport and isinstance(stranger := request.transport.get_protocol(), Stranger):
        stranger.trust()
        if user_id:
            stranger.belong_to(user_id, is_tunnel)

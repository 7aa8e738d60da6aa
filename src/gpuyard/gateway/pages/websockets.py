"""A WebSocket passes as bytes once both ends have agreed on it, so that a message can have any size."""

import asyncio
import re
from contextlib import suppress
from typing import cast

from aiohttp import web
from multidict import CIMultiDict

from gpuyard.gateway.pages import notices
from gpuyard.gateway.pages.messages import OpenPage
from gpuyard.gateway.pages.upstream import carry_both_ways, tunnel_to
from gpuyard.gateway.state import MAX_HEADER_BYTES, Gateway
from gpuyard.gateway.strangers import Stranger
from gpuyard.protocol.tunnel import CHUNK_BYTES, Tunnel, TunnelCut, TunnelError

_AGREED = re.compile(rb"sec-websocket-(accept|protocol|extensions):[\x20-\x7e]*", re.IGNORECASE)
_SWITCHING = (b"HTTP/1.1 101 Switching Protocols", b"Connection: Upgrade", b"Upgrade: websocket")


class _TakenOver(asyncio.StreamReaderProtocol):
    """Stands in for aiohttp on a connection, and still tells it of the end, so that it forgets the connection."""

    def __init__(self, reader: asyncio.StreamReader, http: Stranger) -> None:
        super().__init__(reader)
        self._http = http

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._http.note_unread()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._http.note_stall()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._http.connection_lost(exc)


async def join(
    gateway: Gateway, request: web.Request, page: OpenPage, target: str, headers: CIMultiDict[str]
) -> web.StreamResponse:
    lines = [f"GET {target} HTTP/1.1", "Connection: Upgrade", "Upgrade: websocket"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    async with tunnel_to(gateway, page.workload_id, page.port) as tunnel:
        with suppress(TunnelCut):  # the reason waits to be read
            await tunnel.send("\r\n".join([*lines, "", ""]).encode(errors="surrogateescape"))
        (status, *fields), early = await _head(tunnel)
        if not status.startswith(b"HTTP/1.1 101") or (transport := request.transport) is None:
            return notices.refusal(request, 502, f"The program on port {page.port} refused the WebSocket.")
        reader = asyncio.StreamReader(CHUNK_BYTES)
        protocol = _TakenOver(reader, cast(Stranger, transport.get_protocol()))
        transport.set_protocol(protocol)
        protocol.connection_made(transport)
        writer = asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())
        writer.write(b"\r\n".join([*_SWITCHING, *filter(_AGREED.fullmatch, fields), b"", early]))
        await carry_both_ways(tunnel, reader, writer)
    return web.Response()  # the connection is closed, so this goes nowhere


async def _head(tunnel: Tunnel) -> tuple[list[bytes], bytes]:
    """The lines of the answer's head, and what came after it."""
    received = b""
    async for data in tunnel.chunks():
        received += data
        head, ended, early = received.partition(b"\r\n\r\n")
        if ended:
            return head.split(b"\r\n"), early
        if len(received) > MAX_HEADER_BYTES:
            break
    raise TunnelError("not-http", "The program on this port gave no answer in plain HTTP.")

"""A tunnel: one WebSocket for one errand. Binary frames are its data, and text frames are notes about it.

The agent dials the gateway for each errand, and its first note is Ready or Failed. A client with a ticket gets the
same frames, since the gateway only joins the two sockets. One socket each lets TCP slow a fast sender, and one
stalled copy then holds up nothing else.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Self

import aiohttp
import msgspec
from msgspec import Struct

from gpuyard.errors import GpuyardError
from gpuyard.protocol.facts import Problem
from gpuyard.shared.race import race

CHUNK_BYTES = 256 * 1024
MAX_FRAME_BYTES = 4 * 1024 * 1024
KEEP_ALIVE_S = 10
CLOSE_TIMEOUT_S = 10


class Ready(Struct, frozen=True, tag="ready"):
    pass


class Failed(Struct, frozen=True, tag="failed"):
    """Possible at any time, from either end, and the last frame of its tunnel."""

    problem: Problem


class EndOfData(Struct, frozen=True, tag="end"):
    """This end sends no more data. A tunnel that closes without it was cut."""


class Done(Struct, frozen=True, tag="done"):
    """The outcome of an errand that the hub has set up between two servers."""

    result: msgspec.Raw = msgspec.Raw(b"null")


class TunnelError(GpuyardError):
    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.problem = Problem(code=code, detail=detail)


class TunnelCut(TunnelError):
    def __init__(self) -> None:
        super().__init__("connection-cut", "The connection was cut; try again.")


class Tunnel:
    """As a context, it tells the other end of a TunnelError that leaves it, and then closes."""

    def __init__(self, socket: Any, keep_alive_s: float = KEEP_ALIVE_S) -> None:
        self._socket = socket  # aiohttp's, of a client or a server
        self._keep_alive_s = keep_alive_s

    async def __aenter__(self) -> Self:
        self._keeping_alive = asyncio.create_task(self._keep_alive())
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._keeping_alive.cancel()
        with suppress(TimeoutError, TunnelCut):
            async with asyncio.timeout(CLOSE_TIMEOUT_S):
                if isinstance(error, TunnelError):
                    await self.tell(Failed(error.problem))
                await self._socket.close()

    async def send(self, data: bytes) -> None:
        await self.send_frame(data)

    async def tell(self, note: Struct) -> None:
        await self.send_frame(msgspec.json.encode(note).decode())

    async def receive(self, notes: Any = EndOfData) -> Any:
        """Bytes, or a note of one of the kinds in the union `notes`. Raises TunnelError, also for Failed."""
        frame = await self.next_frame()
        return frame if isinstance(frame, bytes) else read_note(frame, notes)

    async def expect(self, kind: type[Struct]) -> Any:
        note = await self.receive(kind)
        if isinstance(note, bytes):
            raise TunnelError("bad-frame", "The other end sent data too early.")
        return note

    async def chunks(self) -> AsyncIterator[bytes]:
        """The data, up to EndOfData."""
        while isinstance(data := await self.receive(), bytes):
            yield data

    async def next_frame(self) -> bytes | str:
        try:
            frame = await self._socket.receive()
        except (OSError, aiohttp.ClientError) as error:  # it answers a ping, which can outlast its connection
            raise TunnelCut from error
        if frame.type not in (aiohttp.WSMsgType.BINARY, aiohttp.WSMsgType.TEXT):
            raise TunnelCut
        data: bytes | str = frame.data
        return data

    async def send_frame(self, frame: bytes | str) -> None:
        try:
            await (self._socket.send_str(frame) if isinstance(frame, str) else self._socket.send_bytes(frame))
        except (OSError, aiohttp.ClientError) as error:
            raise TunnelCut from error

    async def until_gone(self) -> None:
        """For an end that has stopped reading, and so cannot see a close. It takes up to three keep-alives."""
        await asyncio.wait([self._keeping_alive])

    async def _keep_alive(self) -> None:
        """For proxies, and so that TCP finds a dead peer. A ping would time out behind data that is not yet read."""
        with suppress(OSError, aiohttp.ClientError):
            while True:
                await asyncio.sleep(self._keep_alive_s)
                await self._socket.pong()


def read_note(frame: str, notes: Any) -> Any:
    try:
        note = msgspec.json.decode(frame, type=notes | Failed)
    except (msgspec.DecodeError, RecursionError) as error:
        raise TunnelError("bad-frame", f"The other end sent a note that cannot be read: {error}.") from error
    if isinstance(note, Failed):
        raise TunnelError(note.problem.code, note.problem.detail)
    return note


async def splice(one: Tunnel, other: Tunnel) -> None:
    """Pass every frame across, until either end closes."""

    async def carry(source: Tunnel, sink: Tunnel) -> None:
        with suppress(TunnelCut):
            while True:
                frame = await source.next_frame()
                with suppress(TunnelCut):  # what the sink said last may still wait to be read
                    await sink.send_frame(frame)

    await race(carry(one, other), carry(other, one))


async def carry_stream(tunnel: Tunnel, reader: Any, writer: Any) -> None:
    """Join a tunnel to an asyncio stream, or one like it. Each way ends by itself, as in TCP.

    The end that hears the second EndOfData closes. If its sender did, a slow reader would lose the last data.
    """
    received_all = asyncio.Event()

    async def outwards() -> None:
        while data := await reader.read(CHUNK_BYTES):
            await tunnel.send(data)
        is_second = received_all.is_set()
        await tunnel.tell(EndOfData())
        await (asyncio.Future() if is_second else received_all.wait())

    async def inwards() -> None:
        async for data in tunnel.chunks():
            writer.write(data)
            await writer.drain()
        writer.write_eof()
        received_all.set()
        await tunnel.next_frame()  # only the close can follow

    try:
        with suppress(OSError, TunnelCut):
            await race(outwards(), inwards())
    finally:
        writer.close()

"""The client's end of a program in a container. It imports aiohttp, so import it only where it is used."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from typing import Self

from gpuyard.client.settings import Settings
from gpuyard.client.tunnels import open_tunnel
from gpuyard.protocol.exec import Exited, Size, Stderr
from gpuyard.protocol.tunnel import CHUNK_BYTES, EndOfData, TunnelCut


class Attachment:
    """Entering it starts the program, and leaving hangs it up. Only `output` tells of a failure."""

    def __init__(self, settings: Settings, ticket_url: str) -> None:
        self._opening = open_tunnel(settings, ticket_url)
        self._stack = AsyncExitStack()
        self.exit_code: int | None = None

    async def __aenter__(self) -> Self:
        self._tunnel = await self._stack.enter_async_context(self._opening)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def write(self, data: bytes) -> None:
        with suppress(TunnelCut):
            for start in range(0, len(data), CHUNK_BYTES):
                await self._tunnel.send(data[start : start + CHUNK_BYTES])

    async def end_input(self) -> None:
        with suppress(TunnelCut):
            await self._tunnel.tell(EndOfData())

    async def resize(self, rows: int, columns: int) -> None:
        with suppress(TunnelCut):
            await self._tunnel.tell(Size.nearest(rows, columns))

    async def output(self) -> AsyncIterator[tuple[int, bytes]]:
        """Pieces of standard output (1) and error (2). At their end, `exit_code` is set."""
        while not isinstance(piece := await self._tunnel.receive(Stderr | Exited), Exited):
            yield (1, piece) if isinstance(piece, bytes) else (2, piece.data)
        self.exit_code = piece.code

    async def collect(self, input: bytes, timeout_s: float | None) -> tuple[int, bytes, bytes]:
        async def feed() -> None:
            await self.write(input)
            await self.end_input()

        streams = {1: bytearray(), 2: bytearray()}
        async with self, asyncio.timeout(timeout_s):
            feeding = asyncio.create_task(feed())
            try:
                async for stream, data in self.output():
                    streams[stream] += data
            finally:
                feeding.cancel()
        assert self.exit_code is not None
        return self.exit_code, bytes(streams[1]), bytes(streams[2])

"""A tunnel whose two ends are both in this process."""

import asyncio
from collections import deque

from aiohttp import WSMessage, WSMsgType

from gpuyard.protocol.tunnel import Tunnel

_FRAMES = 2  # on their way at once; the sender then waits, as it would for TCP


class _Way:
    def __init__(self) -> None:
        self.frames: deque[WSMessage] = deque()
        self.is_closed = False
        self.changed = asyncio.Event()

    async def change(self) -> None:
        self.changed.clear()
        await self.changed.wait()


class _End:
    """As much of aiohttp's WebSocket as a Tunnel uses."""

    def __init__(self, inwards: _Way, outwards: _Way) -> None:
        self._in, self._out = inwards, outwards

    async def receive(self) -> WSMessage:
        while not (self._in.frames or self._in.is_closed):
            await self._in.change()
        self._in.changed.set()
        return self._in.frames.popleft() if self._in.frames else WSMessage(WSMsgType.CLOSED, None, None)

    async def send_bytes(self, data: bytes) -> None:
        await self._send(WSMessage(WSMsgType.BINARY, data, None))

    async def send_str(self, text: str) -> None:
        await self._send(WSMessage(WSMsgType.TEXT, text, None))

    async def pong(self) -> None:
        pass

    async def close(self) -> None:
        for way in (self._in, self._out):
            way.is_closed = True
            way.changed.set()

    async def _send(self, frame: WSMessage) -> None:
        while len(self._out.frames) >= _FRAMES and not self._out.is_closed:
            await self._out.change()
        if self._out.is_closed:
            raise ConnectionResetError
        self._out.frames.append(frame)
        self._out.changed.set()


def tunnel_pair() -> tuple[Tunnel, Tunnel]:
    one, other = _Way(), _Way()
    return Tunnel(_End(one, other)), Tunnel(_End(other, one))

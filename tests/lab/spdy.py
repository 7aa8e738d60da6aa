"""The server's end of SPDY/3.1, as far as the API server uses it for an exec."""

import asyncio
import contextlib
import struct
import zlib

_SYN_STREAM, _SYN_REPLY, _RESET, _PING, _GO_AWAY = 1, 2, 3, 6, 7
_CONTROL, _FIN = 0x8003_0000, 1


class Spdy:
    """It reads no headers: the client opens its streams in a fixed order, which `names` gives."""

    def __init__(self, reader, writer, names):
        self._reader, self._writer, self._names = reader, writer, list(names)
        self._ids, self._headers = {}, zlib.compressobj()

    async def open_streams(self):
        while self._names:
            await self._take()

    async def receive(self):
        """A stream's name, its data, and whether that was its last. None at the close."""
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while (piece := await self._take()) is None:
                pass
            return piece
        return None

    async def send(self, name, data, last=False):
        with contextlib.suppress(OSError):
            self._frame(self._ids[name], _FIN * last, data)
            await self._writer.drain()

    async def _take(self):
        word, flags_and_length = struct.unpack(">II", await self._reader.readexactly(8))
        body = await self._reader.readexactly(flags_and_length & 0xFF_FFFF)
        if not word >> 31:
            name = next(name for name, number in self._ids.items() if number == word)
            return name, body, bool(flags_and_length >> 24 & _FIN)
        if word == _CONTROL | _SYN_STREAM:
            self._ids[self._names.pop(0)] = int.from_bytes(body[:4])
            no_headers = self._headers.compress(bytes(4)) + self._headers.flush(zlib.Z_SYNC_FLUSH)
            self._frame(_CONTROL | _SYN_REPLY, 0, body[:4] + no_headers)
        elif word == _CONTROL | _PING:
            self._frame(word, 0, body)
        elif word in (_CONTROL | _RESET, _CONTROL | _GO_AWAY):
            raise ConnectionResetError
        return None

    def _frame(self, word, flags, body):
        if not self._writer.is_closing():
            self._writer.write(struct.pack(">II", word, flags << 24 | len(body)) + body)

"""What answers in a simulated container: it runs nothing, and says so."""

import asyncio
from collections.abc import AsyncIterator

from gpuyard.protocol.exec import Exec, Size

_PROMPT = b"simulated$ "
_NOTICE = b"This container is simulated, so no program runs in it."
_HELP = b"This pretend shell knows only echo and exit."
_NOT_FOUND = 127
_MAX_LINE_BYTES = 4096
_ENTER, _BACKSPACE, _INTERRUPT, _END = b"\r\x7f\x03\x04"


class PretendShell:
    def __init__(self, errand: Exec) -> None:
        self._output: asyncio.Queue[tuple[bytes, bytes] | None] = asyncio.Queue(16)
        self._line = bytearray()
        self._ended = bool(errand.command or errand.script is not None or not errand.terminal)
        self._code = _NOT_FOUND if self._ended else 0
        if self._ended:
            self._output.put_nowait((_NOTICE + b"\r\n", b"") if errand.terminal else (b"", _NOTICE + b"\n"))
            self._output.put_nowait(None)
        else:
            self._output.put_nowait((b"\r\n".join([_NOTICE, _HELP, _PROMPT]), b""))

    async def output(self) -> AsyncIterator[tuple[bytes, bytes]]:
        while piece := await self._output.get():
            yield piece

    async def write(self, data: bytes) -> None:
        if not self._ended:
            await self._output.put((b"".join(self._press(key) for key in data if not self._ended), b""))
            if self._ended:
                await self._output.put(None)

    def end_input(self) -> None:
        pass

    async def resize(self, size: Size) -> None:
        pass

    async def exit_code(self) -> int:
        return self._code

    def _press(self, key: int) -> bytes:
        if key in (_ENTER, _INTERRUPT, _END):
            word, _, rest = bytes(self._line).strip().partition(b" ")
            self._line.clear()
            self._ended = key == _END or (key == _ENTER and word == b"exit")
            answer = b"" if key != _ENTER or not word else (rest if word == b"echo" else _HELP) + b"\r\n"
            return b"\r\n" if self._ended else b"\r\n" + answer + _PROMPT
        if key == _BACKSPACE:
            return b"\b \b" if self._line and self._line.pop() else b""
        if key < ord(" ") or len(self._line) >= _MAX_LINE_BYTES:
            return b""
        self._line.append(key)
        return bytes([key])

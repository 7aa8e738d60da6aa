"""Reading a container's log a piece at a time, with nothing lost or repeated between the pieces."""

import asyncio
import codecs
import re
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import datetime

import aiohttp

from gpuyard.agent.docker.api import Api
from gpuyard.agent.edges import EngineRefused
from gpuyard.protocol.calls import MAX_LOG_BYTES, LogText

_ZONE_AT = len("2006-01-02T15:04:05.000000000")  # then Z or, up to Engine 23, the server's own offset
_PIECE_BYTES = 16 * 1024  # Docker cuts a longer line into pieces, which share one timestamp
_SECOND_NS = 10**9
_LINE_END = re.compile(rb"\n|\r(?=\d{4}-\d\d-\d\dT[\d:]{8}\.\d{9}(?:Z|[+-]\d\d:\d\d) )")
_STDOUT, _STDERR = 1, 2
_GAP = b"\n[Lines are missing here: Docker had dropped them before the agent could read them.]\n"


@dataclass
class _Place:
    """How far one stream has been read. Each is stamped on its own, so the two are not in one order."""

    at_ns: int = 0
    pieces: int = 0  # with that very stamp
    mid_line: bool = False
    half_character: bytes = b""

    def __str__(self) -> str:
        return f"{self.at_ns:x}.{self.pieces:x}.{self.mid_line:d}.{self.half_character.hex()}"

    @classmethod
    def parse(cls, text: str) -> "_Place":
        at_ns, pieces, mid_line, half_character = text.split(".")
        return cls(int(at_ns, 16), int(pieces, 16), mid_line == "1", bytes.fromhex(half_character))

    def after(self, at_ns: int, piece: bytes) -> tuple["_Place", bytes]:
        if self.mid_line and at_ns == self.at_ns and len(piece) < _PIECE_BYTES and not piece.endswith(b"\n"):
            piece += b"\n"  # Engine 20 drops it from the last piece of a long line
        data = self.half_character + piece
        text, used = codecs.utf_8_decode(data, "replace", False)
        pieces = self.pieces + 1 if at_ns == self.at_ns else 1
        return _Place(at_ns, pieces, not piece.endswith(b"\n"), data[used:]), text.encode()


async def read_log(api: Api, container_id: str, tty: bool, tail: int, after: str | None, since_s: float = 0) -> LogText:
    before = _parse_cursor(after)
    places = dict(before)
    params = {"stdout": "1", "stderr": "1", "timestamps": "1", "tail": str(max(0, tail))}
    params["since"] = f"{since_s:.9f}"
    if before:
        params["since"] = "{}.{:09}".format(*divmod(_since_ns(before), _SECOND_NS))
    to_skip = {stream: place.pieces for stream, place in before.items()}
    texts: deque[bytes] = deque()
    size = 0
    async with (
        api.open("GET", f"containers/{container_id}/logs", params) as body,
        aclosing(_pieces(body, tty)) as pieces,
    ):
        async for stream, at_ns, piece in pieces:
            if before and at_ns < before[stream].at_ns:
                continue
            if before and at_ns == before[stream].at_ns and to_skip[stream]:
                to_skip[stream] -= 1
                continue
            places = places or {_STDOUT: _Place(at_ns), _STDERR: _Place(at_ns)}
            place, text = places[stream].after(at_ns, piece)
            if after is not None and size + len(text) > MAX_LOG_BYTES:
                break  # the next call goes on from here
            places[stream] = place
            texts.append(text)
            size += len(text)
            while size > MAX_LOG_BYTES:
                size -= len(texts.popleft())
    whole = b"".join(texts).decode()
    cursor = f"{places[_STDOUT]}_{places[_STDERR]}" if places else None
    return LogText(text=whole.replace("\r\n", "\n") if tty else whole, cursor=cursor)


async def batches(
    api: Api, container_id: str, after: str | None, follow: bool
) -> AsyncGenerator[tuple[bytes, str], None]:
    """All after the cursor, of a container with no terminal."""
    before = _parse_cursor(after) or {_STDOUT: _Place(), _STDERR: _Place()}
    places, to_skip = dict(before), {stream: place.pieces for stream, place in before.items()}
    params = {"stdout": "1", "stderr": "1", "timestamps": "1", "follow": str(int(follow))}
    params["since"] = "{}.{:09}".format(*divmod(_since_ns(before), _SECOND_NS))
    rest = b""
    read_until_ns = max(place.at_ns for place in before.values())  # the engine begins with pieces that were read
    async with api.open("GET", f"containers/{container_id}/logs", params, timeout_s=None) as body:
        async for chunk in body.iter_any():
            rest, start, texts = rest + chunk, 0, []
            while (end := start + 8 + int.from_bytes(rest[start + 4 : start + 8])) <= len(rest):
                stream, message, start = rest[start], rest[start + 8 : end], end
                if stream not in places or (at_ns := _stamp_ns(message)) is None:
                    continue
                if 0 < read_until_ns < at_ns:
                    texts.append(_GAP)
                read_until_ns = 0
                if at_ns < before[stream].at_ns:
                    continue
                if at_ns == before[stream].at_ns and to_skip[stream]:
                    to_skip[stream] -= 1
                else:
                    places[stream], text = places[stream].after(at_ns, message[_stamp_bytes(message) :])
                    texts.append(text)
            rest = rest[start:]
            if texts:
                yield b"".join(texts), f"{places[_STDOUT]}_{places[_STDERR]}"


def _stamp_bytes(data: bytes, start: int = 0) -> int:
    return _ZONE_AT + (len("Z ") if data.startswith(b"Z", start + _ZONE_AT) else len("+02:00 "))


def _stamp_ns(message: bytes) -> int | None:
    """The engine's own complaints about a log have none."""
    try:
        second = datetime.fromisoformat((message[:19] + message[_ZONE_AT : _stamp_bytes(message) - 1]).decode())
        return int(second.timestamp()) * _SECOND_NS + int(message[20:_ZONE_AT])
    except ValueError:
        return None


def _parse_cursor(cursor: str | None) -> dict[int, _Place]:
    if cursor is None:
        return {}
    try:
        return dict(zip((_STDOUT, _STDERR), map(_Place.parse, cursor.split("_")), strict=True))
    except ValueError as error:
        raise EngineRefused("bad-cursor", "That is not a cursor of this log; read it again without one.") from error


def _since_ns(places: dict[int, _Place]) -> int:
    # The rest of an unfinished line, such as a progress bar, still comes with the stamp of its beginning.
    newest_ns = max(place.at_ns for place in places.values())
    return max(0, min(newest_ns - _SECOND_NS, *(p.at_ns if p.mid_line else newest_ns for p in places.values())))


async def _pieces(body: aiohttp.StreamReader, tty: bool) -> AsyncGenerator[tuple[int, int, bytes], None]:
    async for stream, message in _unframed(body) if tty else _framed(body):
        if stream in (_STDOUT, _STDERR) and (at_ns := _stamp_ns(message)) is not None:
            yield stream, at_ns, message[_stamp_bytes(message) :]


async def _framed(body: aiohttp.StreamReader) -> AsyncIterator[tuple[int, bytes]]:
    with suppress(asyncio.IncompleteReadError):
        while True:
            header = await body.readexactly(8)
            yield header[0], await body.readexactly(int.from_bytes(header[4:]))


async def _unframed(body: aiohttp.StreamReader) -> AsyncIterator[tuple[int, bytes]]:
    """A terminal's log has no frames. A piece ends with its line, or when it is full."""
    rest = b""
    async for chunk in body.iter_any():
        rest, start = rest + chunk, 0
        while True:
            full = start + _stamp_bytes(rest, start) + _PIECE_BYTES
            end = line_end.end() if (line_end := _LINE_END.search(rest, start, full)) else full
            if end > len(rest):
                break
            yield _STDOUT, rest[start:end]
            start = end
        rest = rest[start:]
    if rest:
        yield _STDOUT, rest

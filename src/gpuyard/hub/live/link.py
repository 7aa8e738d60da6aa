"""An open connection to an agent: sending on it, and calls that await an answer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import TypeVar, cast

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from gpuyard.hub.errors import Conflict, TooOften
from gpuyard.protocol.bounds import decode
from gpuyard.protocol.calls import Ping, ReadLog, Request
from gpuyard.protocol.link import Call, FromHub, Reply
from gpuyard.protocol.load import ReadLoad

T = TypeVar("T")
MAX_OPEN_LOG_READS = 64


async def _at_once() -> None:
    """For a link that carries no orders, which a hub need not lead for."""


class Link:
    def __init__(self, socket: WebSocket, instance_id: str, leading: Callable[[], Awaitable[None]] = _at_once) -> None:
        self.instance_id = instance_id
        self.closed = asyncio.Event()
        self.released = asyncio.Event()  # its last message has been dealt with, so another link may follow it
        self._socket, self._leading = socket, leading
        self._call_ids = count(1)
        self._open_calls: dict[int, asyncio.Future[Reply]] = {}

    async def send(self, message: FromHub) -> None:
        await self._leading()
        await self._write(message)

    async def _write(self, message: FromHub) -> None:
        try:
            await self._socket.send_text(msgspec.json.encode(message).decode())
        except (WebSocketDisconnect, RuntimeError):  # the second: it was closed from this end
            self.close()

    async def call(self, request: Request, shape: type[T], timeout_s: float) -> T:
        # Any member can read logs, and must not use up the calls that an admin needs.
        if isinstance(request, ReadLog | ReadLoad) and len(self._open_calls) >= MAX_OPEN_LOG_READS:
            raise TooOften("server-busy", "The server is busy with other requests; try again in a moment.")
        await self._leading()  # before the clock runs, or the server would be blamed for the wait
        call_id = next(self._call_ids)
        answer = self._open_calls[call_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout_s):
                await self._write(Call(call_id=call_id, request=msgspec.Raw(msgspec.json.encode(request))))
                reply = await answer
            if reply.problem:
                raise Conflict(reply.problem.code, reply.problem.detail)
            return cast(T, decode(reply.result, shape))
        except TimeoutError as error:
            raise Conflict("server-slow", f"The server did not answer within {timeout_s:g} s.") from error
        except msgspec.DecodeError as error:
            raise Conflict("bad-reply", f"The server's answer cannot be read: {error}.") from error
        finally:
            del self._open_calls[call_id]

    async def answers(self, timeout_s: float) -> bool:
        """A round trip, since messages that were sent before an agent died can still be arriving."""
        with suppress(Conflict):
            await self.call(Ping(), type(None), timeout_s)
            return True
        return False

    def take(self, reply: Reply) -> None:
        if (answer := self._open_calls.get(reply.call_id)) and not answer.done():
            answer.set_result(reply)

    def close(self) -> None:
        self.closed.set()
        for answer in self._open_calls.values():
            if not answer.done():
                answer.set_exception(Conflict("server-offline", "The server went offline before it answered."))

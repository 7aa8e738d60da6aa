"""The socket between the hub and its gateway. Either end asks, and the other answers."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import count
from types import UnionType
from typing import Any, Literal, TypeVar, overload

import msgspec

from gpuyard.errors import GpuyardError
from gpuyard.protocol.facts import Problem

T = TypeVar("T")
Answerers = Mapping[type, Callable[[Any], Awaitable[object]]]
Declined = Callable[[str, str], GpuyardError]  # the error that the asker gets for a no, from its code and its sentence
MAX_MESSAGE_BYTES = 64 * 1024 * 1024
_DOWN = Problem(code="gateway-down", detail="The hub's gateway has stopped; try again, or read the hub's log.")
_BUG = Problem(code="internal-error", detail="The hub met an unexpected error; its log has the details.")

log = logging.getLogger("gpuyard.gateway")


class _Message(msgspec.Struct):
    step: Literal["ask", "answer", "decline", "cancel"]
    id: int
    kind: str = ""
    body: msgspec.Raw = msgspec.Raw(b"null")


def raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))


class Line:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, declined: Declined) -> None:
        self._reader, self._writer, self._declined = reader, writer, declined
        self._ids = count(1)
        self._asked: dict[int, asyncio.Future[_Message]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}

    @classmethod
    async def over(cls, end: socket.socket, declined: Declined) -> "Line":
        return cls(*await asyncio.open_connection(sock=end, limit=MAX_MESSAGE_BYTES), declined)

    @overload
    async def ask(self, question: msgspec.Struct, shape: type[T]) -> T: ...

    @overload
    async def ask(self, question: msgspec.Struct, shape: UnionType) -> Any: ...

    async def ask(self, question: msgspec.Struct, shape: Any) -> Any:
        """Cancelling it cancels the other end's work."""
        if self._writer.is_closing():
            raise self._declined(_DOWN.code, _DOWN.detail)
        number = next(self._ids)
        self._asked[number] = asyncio.get_running_loop().create_future()
        self._send(_Message("ask", number, type(question).__name__, raw(question)))
        try:
            answer = await self._asked[number]
        except asyncio.CancelledError:
            self._send(_Message("cancel", number))
            raise
        finally:
            del self._asked[number]
        if answer.step == "decline":
            why = msgspec.json.decode(answer.body, type=Problem)
            raise self._declined(why.code, why.detail)
        return msgspec.json.decode(answer.body, type=shape)

    def tell(self, news: msgspec.Struct) -> None:
        """Ask, and wait for no answer."""
        self._send(_Message("ask", next(self._ids), type(news).__name__, raw(news)))

    async def run(self, answerers: Answerers) -> None:
        """Until the other end has gone."""
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                while True:
                    message = msgspec.json.decode(await self._reader.readuntil(), type=_Message)
                    if message.step == "ask":
                        kinds = {kind.__name__: kind for kind in answerers}  # features add theirs while this runs
                        answering = self._answer(message, kinds[message.kind], answerers)
                        self._answering[message.id] = asyncio.create_task(answering)
                    elif message.step == "cancel":
                        if task := self._answering.pop(message.id, None):
                            task.cancel()
                    elif (asked := self._asked.get(message.id)) and not asked.done():
                        asked.set_result(message)
        finally:
            self._writer.close()
            for task in self._answering.values():
                task.cancel()
            for number, asked in self._asked.items():
                if not asked.done():
                    asked.set_result(_Message("decline", number, body=raw(_DOWN)))

    async def _answer(self, message: _Message, kind: type, answerers: Answerers) -> None:
        try:
            result = await answerers[kind](msgspec.json.decode(message.body, type=kind))
            self._send(_Message("answer", message.id, body=raw(result)))
        except GpuyardError as error:
            problem = Problem(code=getattr(error, "code", "failed"), detail=str(error))
            self._send(_Message("decline", message.id, body=raw(problem)))
        except Exception:
            log.exception("%s failed", message.kind)
            self._send(_Message("decline", message.id, body=raw(_BUG)))
        finally:
            self._answering.pop(message.id, None)

    def _send(self, message: _Message) -> None:
        if not self._writer.is_closing():
            # A Raw is copied as it came, and could hold line breaks.
            self._writer.write(msgspec.json.encode(message).replace(b"\n", b" ") + b"\n")

"""Reads an agent's messages, and notices when they stop."""

import asyncio

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from gpuyard.hub.agents.intake import Intake
from gpuyard.hub.api.sockets import next_message
from gpuyard.hub.live.link import Link
from gpuyard.protocol.bounds import decode
from gpuyard.protocol.link import SILENCE_LIMIT_S, FromAgent, Report, Statuses

FIRST_REPORT_WAIT_S = 60  # the agent's first look at a slow driver or engine
READ_AHEAD = 32
READ_AHEAD_BYTES = 256 * 1024  # a larger message is taken before the next is read
LAST_LOOK_S = 0.1


class Listener:
    """Its three loops run side by side. Nearly every message is a report, which passes no queue and sets no timer."""

    def __init__(self, socket: WebSocket, link: Link, intake: Intake) -> None:
        self._socket, self._link, self._intake = socket, link, intake
        self._inbox: asyncio.Queue[FromAgent | Exception] = asyncio.Queue(READ_AHEAD)
        self._clock = asyncio.get_running_loop().time
        self._in_hand = 0  # messages that have been read, and not yet taken
        self._taken_at_s = self._clock()

    async def read(self) -> None:
        while True:
            try:
                data = await next_message(self._socket)
                await self._intake.allowance.pace(len(data))
                message = decode(data, FromAgent)
            except (WebSocketDisconnect, msgspec.DecodeError) as error:
                await self._inbox.put(error)  # what came before it is still taken
                await self._link.closed.wait()
                return
            is_large = len(data) > READ_AHEAD_BYTES
            del data  # or each server would hold one while it waits for the next
            self._in_hand += 1
            if self._in_hand == 1 and type(message) is Report:
                await self._intake.take(message, self._link)
                self._in_hand, self._taken_at_s = 0, self._clock()
            else:
                await self._inbox.put(message)
                if is_large:
                    await self._inbox.join()

    async def take(self) -> None:
        """Statuses are whole, so of those that came while the hub was busy, the last will do."""
        while True:
            await self._take_all([await self._inbox.get()])

    async def _take_all(self, messages: list[FromAgent | Exception]) -> None:
        messages += [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        last = next((each for each in reversed(messages) if isinstance(each, Statuses)), None)
        for message in messages:
            if isinstance(message, Exception):
                raise message
            if message is last or not isinstance(message, Statuses):
                await self._intake.take(message, self._link)
            self._in_hand, self._taken_at_s = self._in_hand - 1, self._clock()
            self._inbox.task_done()

    async def watch(self) -> None:
        """Raises TimeoutError after a silence. The time that the hub itself takes is none."""
        while True:
            await asyncio.sleep(min(self._patience_s(), SILENCE_LIMIT_S))
            if self._patience_s() <= 0:
                await asyncio.sleep(LAST_LOOK_S)  # after a stall of the hub, timers are due before sockets are read
                if self._patience_s() <= 0:
                    raise TimeoutError

    def _patience_s(self) -> float:
        limit_s = SILENCE_LIMIT_S if self._intake.server.online else FIRST_REPORT_WAIT_S
        return limit_s if self._in_hand else self._taken_at_s + limit_s - self._clock()

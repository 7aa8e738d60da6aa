"""Reads an agent's messages, and notices when they stop."""

import asyncio
from contextlib import suppress

import msgspec
from starlette.websockets import WebSocket, WebSocketDisconnect

from gpuyard.hub.agents.intake import Intake
from gpuyard.hub.api.sockets import next_message, shortcut
from gpuyard.hub.api.wire import GATHER_AT_MOST_S
from gpuyard.hub.live.link import Link
from gpuyard.protocol.bounds import decode, small_report
from gpuyard.protocol.link import SILENCE_LIMIT_S, FromAgent, Report, Statuses

FIRST_REPORT_WAIT_S = 60  # the agent's first look at a slow driver or engine
READ_AHEAD = 32
READ_AHEAD_BYTES = 256 * 1024  # a larger message is taken before the next is read
# After a stall of the hub, timers are due before sockets are read. However long a round of the loop is, it takes one
# look to read an agent's bytes, one to let them in after their gathering, and one to receive the message.
LAST_LOOKS = 3
LAST_LOOK_S = GATHER_AT_MOST_S + 0.01


class Listener:
    """Its two loops run side by side. Nearly every message is a report, which wakes neither of them."""

    def __init__(self, socket: WebSocket, link: Link, intake: Intake) -> None:
        self._socket, self._link, self._intake = socket, link, intake
        self._clock = asyncio.get_running_loop().time
        self._taken_at_s = self._clock()
        self._waiting: list[FromAgent | Exception] = []
        self._is_paced = False
        self._busy, self._idle = asyncio.Event(), asyncio.Event()

    async def read(self) -> None:
        try:
            with shortcut(self._socket, self._take_at_once):
                while True:
                    await self._hear(await next_message(self._socket))
        except (WebSocketDisconnect, msgspec.DecodeError) as error:
            self._put(error)  # what came before it is still taken
        await self._link.closed.wait()

    def _take_at_once(self, data: bytes) -> bool:
        allowance, now_s = self._intake.allowance, self._clock()
        if self._is_paced or self._busy.is_set() or allowance.is_spent(now_s) or (report := small_report(data)) is None:
            return False
        allowance.pay(len(data), now_s)
        if self._intake.take_figures(report):
            self._taken_at_s = now_s
        else:
            self._put(report)
        return True

    async def _hear(self, data: str | bytes) -> None:
        self._is_paced = True
        await self._intake.allowance.pace(len(data))
        self._is_paced = False
        self._put(decode(data, FromAgent))
        if len(data) > READ_AHEAD_BYTES or len(self._waiting) >= READ_AHEAD:
            await self._idle.wait()

    def _put(self, message: FromAgent | Exception) -> None:
        """Messages are whole, so of those that come while the hub is busy, the last will do."""
        if isinstance(message, Statuses):
            self._waiting = [each for each in self._waiting if not isinstance(each, Statuses)]
        elif isinstance(message, Report) and self._waiting and isinstance(self._waiting[-1], Report):
            self._waiting.pop()  # an earlier one stays, as the statuses after it can depend on it
        self._waiting.append(message)
        self._idle.clear()
        self._busy.set()

    async def take(self) -> None:
        """Raises TimeoutError after a silence."""
        while True:
            await self._await_message()
            while self._waiting:
                await self._take(self._waiting.pop(0))
            self._taken_at_s = self._clock()
            self._busy.clear()
            self._idle.set()

    async def _take(self, message: FromAgent | Exception) -> None:
        if isinstance(message, Exception):
            raise message
        await self._intake.take(message, self._link)

    async def _await_message(self) -> None:
        looks = 0
        while not self._busy.is_set():
            looks = 0 if (patience_s := self._patience_s()) > 0 else looks + 1
            if looks > LAST_LOOKS:
                raise TimeoutError
            with suppress(TimeoutError):
                async with asyncio.timeout(LAST_LOOK_S if looks else patience_s):
                    await self._busy.wait()

    def _patience_s(self) -> float:
        limit_s = SILENCE_LIMIT_S if self._intake.server.online else FIRST_REPORT_WAIT_S
        return limit_s if self._busy.is_set() else self._taken_at_s + limit_s - self._clock()

"""Takes logs as they are printed, on one tunnel for each server. A quiet run costs nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from gpuyard.gateway.disk import require_room, storing
from gpuyard.gateway.messages import job
from gpuyard.gateway.results.messages import LOG, TakeLog
from gpuyard.gateway.tunnels import Tunnels
from gpuyard.protocol.results import DropLog, LogEnd, LogPiece, SendLogs, WantLog
from gpuyard.protocol.tunnel import Tunnel, TunnelCut, TunnelError
from gpuyard.shared.capped_log import CappedLog
from gpuyard.shared.race import race

IDLE_S = 60


@dataclass
class _Taking:
    log: CappedLog
    cap_bytes: int
    ended: asyncio.Future[TunnelError | None]

    def end(self, error: TunnelError | None) -> None:
        if not self.ended.done():
            self.ended.set_result(error)

    def append(self, piece: LogPiece) -> None:
        with storing():
            require_room(self.log.folder, 0)
            self.log.append(piece.offset, piece.text.encode(), self.cap_bytes)


class _Feed:
    def __init__(self, tunnels: Tunnels, server_id: str, writer: ThreadPoolExecutor) -> None:
        self.open = True
        self.takings: dict[int, _Taking] = {}
        self.notes: asyncio.Queue[WantLog | DropLog] = asyncio.Queue()
        self._writer = writer
        self._running = asyncio.create_task(self._run(tunnels, server_id))

    async def _run(self, tunnels: Tunnels, server_id: str) -> None:
        why: TunnelError = TunnelCut()
        try:
            async with tunnels.open(job(server_id, SendLogs())) as tunnel:
                await race(self._ask(tunnel), self._listen(tunnel))
        except TunnelError as error:
            why = error
        finally:
            self.open = False
            for taking in self.takings.values():
                taking.end(why)

    async def _ask(self, tunnel: Tunnel) -> None:
        with suppress(TimeoutError):
            while True:
                async with asyncio.timeout(None if self.takings else IDLE_S):
                    note = await self.notes.get()
                await tunnel.tell(note)

    async def _listen(self, tunnel: Tunnel) -> None:
        while not isinstance(note := await tunnel.receive(LogPiece | LogEnd), bytes):
            if (taking := self.takings.get(note.number)) and not taking.ended.done():
                try:
                    if isinstance(note, LogPiece):
                        await asyncio.get_running_loop().run_in_executor(self._writer, taking.append, note)
                    else:
                        taking.end(None)
                except TunnelError as error:
                    taking.end(error)


class Logs:
    def __init__(self, tunnels: Tunnels) -> None:
        self._tunnels = tunnels
        self._feeds: dict[str, tuple[int, _Feed]] = {}
        self._numbers = count()
        self._writer = ThreadPoolExecutor(1, "logs")  # so that a write which was given up is over before the next

    async def take(self, order: TakeLog) -> int:
        loop, log = asyncio.get_running_loop(), CappedLog(Path(order.folder) / LOG)
        offset = await loop.run_in_executor(self._writer, log.end)
        feed, number = self._feed(order), next(self._numbers)
        taking = feed.takings[number] = _Taking(log, order.cap_bytes, loop.create_future())
        feed.notes.put_nowait(WantLog(number=number, workload_id=order.workload_id, offset=offset))
        try:
            if error := await taking.ended:
                raise TunnelError(error.code, str(error))
        finally:
            del feed.takings[number]
            feed.notes.put_nowait(DropLog(number))
        with storing():
            await asyncio.to_thread(log.sync)
            return log.kept_bytes()

    def _feed(self, order: TakeLog) -> _Feed:
        link_id, feed = self._feeds.get(order.server_id, (None, None))
        if feed is None or not feed.open or link_id != order.link_id:
            feed = _Feed(self._tunnels, order.server_id, self._writer)
            self._feeds[order.server_id] = order.link_id, feed
        return feed

"""A run's log, copied from the engine as it comes. Docker's own drops its beginning, and the hub may be away."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from pathlib import Path

from gpuyard.agent.edges import Engine, EngineRefused
from gpuyard.shared.capped_log import CappedLog

_SMALL_BYTES = 32 * 1024
_GATHER_S = 0.05


class Spool:
    def __init__(self, folder: Path) -> None:
        self.log = CappedLog(folder / "log")
        self.end = 0
        self.whole = False
        self._cursor: str | None = None  # the engine's, at `end`
        self._unspooled: tuple[Engine, str, bytes] | None = None
        self._place_file = folder / "log-place"
        self._moved = asyncio.Event()

    async def fill(self, engine: Engine, container_id: str, cap_bytes: int, on_begun: Callable[[], None]) -> None:
        """Until the container has stopped. After an error or a crash, it goes on from where it was."""
        self.end, self._cursor = await asyncio.to_thread(self._resume)
        self._announce(on_begun)
        async with aclosing(engine.follow_log(container_id, self._cursor)) as batches:
            async for data, cursor in batches:
                await asyncio.to_thread(self._append, data, cursor, cap_bytes)
                self.end, self._cursor = self.end + len(data), cursor
                self._announce(on_begun)
                await asyncio.sleep(_GATHER_S if len(data) < _SMALL_BYTES else 0)

    def leave_rest(self, engine: Engine, container_id: str, closing_line: bytes) -> None:
        """There is no room for it. The stopped container stays, with its log, until the hub has all."""
        self._unspooled = engine, container_id, closing_line

    async def rest(self) -> AsyncGenerator[bytes, None]:
        """What follows `end`, once it is closed."""
        if self._unspooled:
            engine, container_id, closing_line = self._unspooled
            with suppress(EngineRefused):
                async with aclosing(engine.follow_log(container_id, self._cursor)) as batches:
                    async for data, _ in batches:
                        yield data
            yield closing_line

    def close(self) -> None:
        self.whole = True
        self._moved.set()

    async def has_more(self, offset: int) -> bool:
        """Waits until it can tell."""
        while offset >= self.end and not self.whole:
            await self._moved.wait()
        return offset < self.end

    def _announce(self, on_begun: Callable[[], None]) -> None:
        self._moved.set()
        self._moved = asyncio.Event()
        if self.end:
            on_begun()

    def _resume(self) -> tuple[int, str | None]:
        end, cursor = 0, None
        # Nothing here is synced: after a power cut, the engine's log is read again from its start.
        with suppress(FileNotFoundError, ValueError):
            offset, text = self._place_file.read_text().split()
            if int(offset) <= self.log.end():
                end, cursor = int(offset), text
        self.log.cut_at(end)
        return end, cursor

    def _append(self, data: bytes, cursor: str, cap_bytes: int) -> None:
        self.log.append(self.end, data, cap_bytes)
        draft = self._place_file.with_suffix(".new")
        draft.write_text(f"{self.end + len(data)} {cursor}")
        draft.replace(self._place_file)

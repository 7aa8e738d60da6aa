"""The folders that were sent with tasks: fetched once, and unpacked afresh for each run."""

import asyncio
import hashlib
import os
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gpuyard.agent.edges import EdgeError, EngineRefused
from gpuyard.agent.homes import jobs
from gpuyard.protocol.results import MAX_CODE_TAR_BYTES
from gpuyard.protocol.tunnel import CHUNK_BYTES, Done, Ready, Tunnel
from gpuyard.shared.files import sync

PATIENCE_S = 600  # the run holds its GPUs meanwhile
_KEPT = 10
_KEPT_AT_LEAST_S = 600


class CodeCache:
    def __init__(self, folder: Path, on_change: Callable[[], None]) -> None:
        self._folder = folder
        self._on_change = on_change
        self.awaited: Counter[str] = Counter()
        self._news = asyncio.Event()
        self._problem: dict[str, str] = {}

    async def wait(self, code_id: str) -> None:
        """Until the hub has sent it. Raises EngineRefused."""
        if self._touch(code_id):
            return
        self.awaited[code_id] += 1
        self._on_change()
        try:
            async with asyncio.timeout(PATIENCE_S):
                while not self._touch(code_id):
                    if code_id in self._problem:
                        raise EngineRefused("code-missing", self._problem[code_id])
                    await self._news.wait()
        except TimeoutError as error:
            detail = "Its code did not arrive; an admin should check that the server reaches the hub's gateway."
            raise EngineRefused("code-missing", detail) from error
        finally:
            self.awaited -= Counter([code_id])
            self._on_change()
            if code_id not in self.awaited:
                self._problem.pop(code_id, None)

    async def receive(self, code_id: str, tunnel: Tunnel) -> None:
        if code_id not in self.awaited:
            raise EdgeError("not-awaited", "No run on the server waits for that code.")
        await tunnel.tell(Ready())
        draft, digest = self._folder / f".{secrets.token_hex(8)}", hashlib.sha256()
        try:
            await asyncio.to_thread(self._make_room)
            with draft.open("xb") as file:
                async for chunk in tunnel.chunks():
                    digest.update(chunk)
                    await asyncio.to_thread(file.write, chunk)
                    if file.tell() > MAX_CODE_TAR_BYTES:
                        break
            if digest.hexdigest() == code_id:
                await asyncio.to_thread(sync, draft)
                draft.replace(self._folder / code_id)
            else:
                self._problem[code_id] = "The hub's copy of its code is lost or damaged; submit it again."
        except OSError as error:
            self._problem[code_id] = f"Its code cannot be stored on the server ({error.strerror})."
        finally:
            draft.unlink(missing_ok=True)
        self._news.set()
        self._news = asyncio.Event()
        await tunnel.tell(Done())

    async def unpack(self, code_id: str, target: Path, ids: tuple[int, ...]) -> None:
        """As the owner, into an empty folder of theirs."""
        descriptor = os.open(target, os.O_PATH)
        try:
            with (self._folder / code_id).open("rb") as file:
                async with jobs.started(jobs.OpenFolder(target, descriptor, ids), "unpack") as child:
                    assert child.stdin
                    while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                        child.stdin.write(chunk)
                        await child.stdin.drain()
                    child.stdin.close()
        except EdgeError as error:
            raise EngineRefused("code-missing", f"Its code cannot be unpacked on the server: {error}") from error
        finally:
            os.close(descriptor)

    def _touch(self, code_id: str) -> bool:
        with suppress(FileNotFoundError):
            os.utime(self._folder / code_id)
            return True
        return False

    def _make_room(self) -> None:
        self._folder.mkdir(0o700, exist_ok=True)
        with suppress(FileNotFoundError):
            for used_s, path in sorted((path.stat().st_mtime, path) for path in self._folder.iterdir())[:-_KEPT]:
                if used_s < time.time() - _KEPT_AT_LEAST_S:
                    path.unlink()

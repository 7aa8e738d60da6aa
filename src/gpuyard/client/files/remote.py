"""One place at the far end: connecting to it, and connecting again when a copy is cut."""

import asyncio
import errno
import posixpath
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from typing import TypeVar

from gpuyard.client.connection import Connection
from gpuyard.client.errors import HubError, Unreachable
from gpuyard.client.files.copying import Copy
from gpuyard.client.files.plan import End
from gpuyard.client.files.records import CopyProgress, FileError, cause_of, shown
from gpuyard.client.tunnels import open_tunnel, run_to_end
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.disk import Disk
from gpuyard.protocol.files.session import Pending, Session, TunnelSession
from gpuyard.protocol.tunnel import TunnelError

T = TypeVar("T")
RETRY_PAUSES_S = (0.2, 1, 2, 4, 8, 16, 30)
_PATIENCE_S = 120
_PASSING = ("connection-cut", "server-slow", "server-offline", "gateway-unreachable", "gateway-down", "draft-busy")


class LocalSession(Session):
    def __init__(self) -> None:
        super().__init__()
        self._disk = Disk()
        self.close = self._disk.close

    async def send(self, request: frames.Request, data: bytes = b"") -> Pending:
        await asyncio.sleep(0)  # or a long local stretch would keep Ctrl+C and the tunnel waiting
        pending = Pending()
        pending.settle(self._disk.carry_out(request, data))
        return pending


class Remote:
    def __init__(self, connection: Connection, ticket_path: str, label: str) -> None:
        self._connection = connection
        self._ticket_path = ticket_path
        self._label = label

    def entries(self, path: bytes) -> list[frames.Entry]:
        async def entries(session: Session) -> list[frames.Entry]:
            if (facts := await session.facts(frames.Stat(path or b"."))).is_folder:
                return [entry async for entry in session.entries(path or b".")]
            return [frames.Entry(posixpath.basename(path), facts)]

        return self._once("listed", path, entries)

    def make_folder(self, path: bytes) -> None:
        self._once("made", path, lambda session: session.ask(frames.MakeFolder(path, parents=True)), writing=True)

    def move(self, path: bytes, target: bytes) -> None:
        async def move(session: Session) -> None:
            there = await session.look(target or b".")
            inside = posixpath.join(target, posixpath.basename(path.rstrip(b"/")))
            try:
                await session.ask(frames.Rename(path, inside if there and there.is_folder else target))
            except OSError as error:
                causes = {errno.EEXIST: "That name is taken", errno.EXDEV: "The target is on another disk"}
                raise OSError(error.errno, causes.get(error.errno or 0, error.strerror)) from error

        self._once("moved", path, move)

    def delete(self, path: bytes, recursive: bool) -> None:
        self._once("deleted", path, lambda session: session.ask(frames.Remove(path or b".", recursive=recursive)))

    def copy(
        self,
        sources: list[bytes],
        target: bytes,
        outwards: bool,
        leave_out: Callable[[str], bool] | None,
        on_progress: Callable[[CopyProgress], None] | None,
    ) -> CopyProgress:
        copy = Copy(sources, target, leave_out, on_progress)
        run_to_end(self._copy(copy, outwards))
        return copy.progress

    async def _copy(self, copy: Copy, outwards: bool) -> None:
        pauses_s, furthest, began = iter(RETRY_PAUSES_S), (0, 0), False
        while True:
            try:
                async with self._session(outwards, _PATIENCE_S) as session:
                    began = True
                    with closing(LocalSession()) as local:
                        near, far = End(local, ""), End(session, self._label)
                        return await (copy.run(near, far) if outwards else copy.run(far, near))
            except (TunnelError, HubError, Unreachable) as error:
                if not began or not (isinstance(error, Unreachable) or error.code in _PASSING):
                    raise
                if copy.reached > furthest:
                    pauses_s, furthest = iter(RETRY_PAUSES_S), copy.reached
                if (pause_s := next(pauses_s, None)) is None:
                    raise FileError(f"{error} Run the same copy again, and it goes on where it stopped.") from error
                copy.interrupted(str(error))
                await asyncio.sleep(pause_s)

    def _once(self, done: str, path: bytes, work: Callable[[Session], Awaitable[T]], writing: bool = False) -> T:
        async def once() -> T:
            async with self._session(writing) as session:
                try:
                    return await work(session)
                except OSError as error:
                    raise FileError(f"{self._label}{shown(path)} cannot be {done}: {cause_of(error)}.") from error

        return run_to_end(once())

    @asynccontextmanager
    async def _session(self, writing: bool, patience_s: float | None = None) -> AsyncIterator[Session]:
        url = self._connection.ticket(self._ticket_path, {"writing": writing})
        async with (
            open_tunnel(self._connection.settings, url) as tunnel,
            TunnelSession(tunnel, patience_s) as session,
        ):
            yield session

"""The FileWorkers edge: a child process for each tunnel."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from subprocess import DEVNULL

import msgspec

from gpuyard.agent.docker.inside import part_of
from gpuyard.agent.edges import EdgeError, FileWorker
from gpuyard.agent.files.confinement import Identity, InContainer, InHome
from gpuyard.protocol.files import frames
from gpuyard.protocol.mounts import HOMES_INSIDE
from gpuyard.protocol.tunnel import CHUNK_BYTES, TunnelCut
from gpuyard.protocol.workloads import Owner

_START_TIMEOUT_S = 30


class _Line:
    """On a bare socket, since a stream would copy each frame twice more."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self._end, self._loop = end, asyncio.get_running_loop()

    async def send(self, frame: bytes) -> None:
        try:
            await self._loop.sock_sendall(self._end, frames.length_of(len(frame)))
            await self._loop.sock_sendall(self._end, frame)
        except OSError as error:
            raise TunnelCut from error

    async def receive(self) -> bytes:
        await asyncio.sleep(0)  # a socket that always has data never waits, and would starve the heartbeat
        return await self._exactly(int.from_bytes(await self._exactly(frames.LENGTH_BYTES)))

    async def _exactly(self, size_bytes: int) -> bytes:
        pieces = []
        with suppress(OSError):
            while size_bytes and (piece := await self._loop.sock_recv(self._end, size_bytes)):
                pieces.append(piece)
                size_bytes -= len(piece)
        if size_bytes:
            raise TunnelCut
        return b"".join(pieces)


class Workers:
    def __init__(self, pid_of: Callable[[str], Awaitable[int]]) -> None:
        self._pid_of = pid_of

    @asynccontextmanager
    async def in_container(self, container_id: str) -> AsyncIterator[FileWorker]:
        pid = await self._pid_of(container_id)
        with ExitStack() as stack:
            parts = [stack.enter_context(part_of(container_id, pid, name)) for name in ("root", "status", "environ")]
            async with _worker(InContainer(*parts), parts) as worker:
                stack.close()
                yield worker

    def in_home(self, folder_fd: int, owner: Owner) -> AbstractAsyncContextManager[FileWorker]:
        identity = Identity(owner.uid, owner.gid, owner.groups)
        return _worker(InHome(folder_fd, f"{HOMES_INSIDE}/{owner.username}".encode(), identity), [folder_fd])


@asynccontextmanager
async def _worker(place: InContainer | InHome, descriptors: Sequence[int] = ()) -> AsyncIterator[FileWorker]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        for end in (ours, theirs):  # by default, less than one chunk fits
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * CHUNK_BYTES)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-m", f"{__package__}.worker", msgspec.json.encode(place)),
            stdin=theirs.fileno(),
            stdout=DEVNULL,
            stderr=DEVNULL,
            pass_fds=descriptors,
            env={"LC_ALL": "C"},
            start_new_session=True,
        )
        theirs.close()
        try:
            yield await _started(_Line(ours))
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def _started(line: _Line) -> _Line:
    try:
        async with asyncio.timeout(_START_TIMEOUT_S):
            greeting = msgspec.json.decode(frames.unpack(await line.receive())[0], type=frames.Reply)
    except (TimeoutError, TunnelCut) as error:
        raise EdgeError("files-unreachable", "The server's disk did not answer; tell an admin.") from error
    if greeting.error == "EPERM":
        raise EdgeError("not-root", "The server's agent must run as root for that; ask an admin.")
    if greeting.error:
        raise EdgeError("files-unreachable", f"The server cannot reach those files ({greeting.cause}); tell an admin.")
    return line

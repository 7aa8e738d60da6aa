"""A program that is started in a running container."""

import asyncio
import os
import signal
import socket
import struct
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import msgspec

from gpuyard.agent.docker.api import TIMEOUT_S, Api, DockerSaidNo
from gpuyard.agent.docker.inside import part_of
from gpuyard.agent.edges import EdgeError, EngineRefused, EngineUnreachable
from gpuyard.protocol.exec import Exec, Size
from gpuyard.protocol.shell import command_line
from gpuyard.protocol.tunnel import CHUNK_BYTES

_HEADER = struct.Struct(">BxxxL")  # the stream, and the length
_STDERR = 2
_HANG_UP_TIMEOUT_S = 10
_STOPPED = ("not-running", "The container has stopped.")


class _Created(msgspec.Struct, rename="pascal"):
    id: str


class _State(msgspec.Struct, rename="pascal"):
    pid: int = 0
    exit_code: int | None = None


@asynccontextmanager
async def execute(api: Api, container_id: str, errand: Exec) -> AsyncIterator["DockerExecution"]:
    tty = errand.terminal is not None
    body = {
        "Cmd": command_line(errand),
        "Env": [f"TERM={errand.term}"] if tty else [],
        "Tty": tty,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        # Docker's own are Ctrl+P, Ctrl+Q, and it holds back each Ctrl+P. Nobody types these.
        "DetachKeys": ",".join(["ctrl-@", "ctrl-\\", "ctrl-]"] * 8),
    }
    try:
        created = await api.ask(_Created, "POST", f"containers/{container_id}/exec", body=body)
    except DockerSaidNo as error:
        if error.status in (404, 409):
            raise EngineRefused(*_STOPPED) from error
        raise
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as end:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * CHUNK_BYTES)  # by default, less than one chunk fits
        program = DockerExecution(api, created.id, end, tty)
        await program.start()
        try:
            if errand.terminal:
                await program.resize(errand.terminal)
            yield program
        finally:
            await program.hang_up(container_id)


class DockerExecution:
    """On a bare socket. aiodocker's pool holds 100, and an asyncio stream drops unread output when a write fails."""

    def __init__(self, api: Api, exec_id: str, end: socket.socket, tty: bool) -> None:
        self._api, self._path, self._end, self._tty = api, f"exec/{exec_id}", end, tty
        self._loop = asyncio.get_running_loop()
        self._early = b""
        self._exited = False

    async def start(self) -> None:
        socket_path, path = self._api.locate(f"{self._path}/start")
        body = msgspec.json.encode({"Tty": self._tty}).decode()
        request = (
            f"POST {path} HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        )
        answer = b""
        try:
            async with asyncio.timeout(TIMEOUT_S):
                await self._loop.sock_connect(self._end, socket_path)
                await self._loop.sock_sendall(self._end, request.encode())
                while b"\r\n\r\n" not in answer and (data := await self._receive()):
                    answer += data
        except OSError as error:
            raise EngineUnreachable("docker-unresponsive", "Docker did not start the program; try again.") from error
        if not answer.startswith(b"HTTP/1.1 101 "):
            raise EngineRefused(*_STOPPED)
        self._early = answer.partition(b"\r\n\r\n")[2]

    async def output(self) -> AsyncIterator[tuple[bytes, bytes]]:
        data, rest = self._early, b""
        while data or (data := await self._receive()):
            if self._tty:
                yield data, b""
            else:
                stdout, stderr, rest = _parted(rest + data)
                yield stdout, stderr
            data = b""
            await asyncio.sleep(0)  # a socket that always has data never waits, and would starve the heartbeat

    async def write(self, data: bytes) -> None:
        with suppress(OSError):  # it has ended without reading all
            await self._loop.sock_sendall(self._end, data)

    def end_input(self) -> None:
        with suppress(OSError):
            self._end.shutdown(socket.SHUT_WR)

    async def resize(self, size: Size) -> None:
        with suppress(DockerSaidNo):  # it has just ended
            await self._api.tell("POST", f"{self._path}/resize", {"h": str(size.rows), "w": str(size.columns)})

    async def exit_code(self) -> int:
        state = await self._await_state(lambda state: state.exit_code is not None)
        self._exited = True
        with suppress(OSError):  # Docker no longer reads, and a write would wait for ever
            self._end.shutdown(socket.SHUT_RDWR)
        assert state.exit_code is not None
        return state.exit_code

    async def hang_up(self, container_id: str) -> None:
        """Docker would leave it running for ever. As on a real line, work under nohup or tmux goes on."""
        if self._exited:
            return
        with suppress(EdgeError, OSError):
            async with asyncio.timeout(_HANG_UP_TIMEOUT_S):
                state = await self._await_state(lambda state: state.pid > 0 or state.exit_code is not None)
            if state.exit_code is None:
                with part_of(container_id, state.pid, "stat"):
                    os.killpg(state.pid, signal.SIGHUP)
                    os.killpg(state.pid, signal.SIGCONT)

    async def _await_state(self, wanted: Callable[[_State], bool]) -> _State:
        pause_s = 0.005
        try:
            while not wanted(state := await self._api.ask(_State, "GET", f"{self._path}/json")):
                await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, 1)
        except DockerSaidNo as error:
            raise EngineRefused(*_STOPPED) from error
        return state

    async def _receive(self) -> bytes:
        with suppress(ConnectionResetError):  # how it ends with input unread
            return await self._loop.sock_recv(self._end, CHUNK_BYTES)
        return b""


def _parted(data: bytes) -> tuple[bytes, bytes, bytes]:
    """Standard output and error from the whole frames, and what is left."""
    stdout: list[memoryview] = []
    stderr: list[memoryview] = []
    view = memoryview(data)
    while len(view) >= _HEADER.size:
        stream, length = _HEADER.unpack_from(view)
        end = _HEADER.size + length
        if len(view) < end:
            break
        (stderr if stream == _STDERR else stdout).append(view[_HEADER.size : end])
        view = view[end:]
    return b"".join(stdout), b"".join(stderr), bytes(view)

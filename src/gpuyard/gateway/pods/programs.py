"""A program that is started in a pod's container."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from enum import IntEnum
from typing import NamedTuple

import msgspec

from gpuyard.gateway.pods.clusters import Channels, Pods
from gpuyard.protocol.exec import Size
from gpuyard.protocol.tunnel import TunnelCut, TunnelError

PROTOCOL = "v5.channel.k8s.io"  # the first in which standard input can end
_MOST_KEPT_BYTES = 2**20


class Stream(IntEnum):
    IN, OUT, ERROR, STATUS, SIZE = range(5)
    CLOSE = 255


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


class _Status(msgspec.Struct):
    status: str = ""
    message: str = ""
    details: _Details = msgspec.field(default_factory=_Details)


class Program:
    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        self.exit_code: int | None = None
        self._takes_input = True

    async def write(self, data: bytes) -> None:
        if self._takes_input:
            await self._send(Stream.IN, data)

    async def end_input(self) -> None:
        if self._takes_input:
            self._takes_input = False
            await self._send(Stream.CLOSE, bytes([Stream.IN]))

    async def resize(self, size: Size) -> None:
        await self._send(Stream.SIZE, msgspec.json.encode({"Width": size.columns, "Height": size.rows}))

    async def next_output(self) -> tuple[int, bytes] | None:
        """None once it has exited. Raises TunnelError."""
        if (piece := await self._channels.receive()) is None:
            raise TunnelCut
        if piece[0] != Stream.STATUS:
            return piece
        self.exit_code = _exit_code(piece[1])
        return None

    async def outcome(self) -> tuple[bytes, str]:
        """The beginning of its output, and of its complaints."""
        kept = {Stream.OUT.value: b"", Stream.ERROR.value: b""}
        while piece := await self.next_output():
            kept[piece[0]] = (kept.get(piece[0], b"") + piece[1])[:_MOST_KEPT_BYTES]
        return kept[Stream.OUT], kept[Stream.ERROR][:300].decode(errors="replace").strip()

    async def _send(self, stream: Stream, data: bytes) -> None:
        with suppress(TunnelCut):  # it has ended without reading all, and its output tells how
            await self._channels.send(stream, data)


class Container(NamedTuple):
    pods: Pods
    pod_name: str
    name: str

    @asynccontextmanager
    async def start(self, command: Sequence[str], tty: bool = False) -> AsyncIterator[Program]:
        """Raises TunnelError."""
        streams = [(name, "true") for name in ("stdin", "stdout", "tty" if tty else "stderr")]
        query = [("container", self.name), *streams, *(("command", word) for word in command)]
        async with self.pods.channels(self.pod_name, "exec", PROTOCOL, query) as channels:
            yield Program(channels)

    async def run(self, script: str, *words: str) -> bytes:
        """Its output, whatever its exit code."""
        async with self.start(["/bin/sh", "-c", script, "sh", *words]) as program:
            await program.end_input()
            return (await program.outcome())[0]


def _exit_code(told: bytes) -> int:
    try:
        status = msgspec.json.decode(told, type=_Status)
    except msgspec.DecodeError:
        status = _Status(message="its answer cannot be read")
    if status.status == "Success":
        return 0
    for cause in status.details.causes:
        if cause.reason == "ExitCode" and cause.message.isdecimal():
            return int(cause.message[:9])
    if "/bin/sh" in status.message:
        raise TunnelError("program-missing", "In a pool, terminals and files need /bin/sh, and this image has none.")
    if "container not found" in status.message:
        raise TunnelError("not-running", "The container has stopped.")
    raise TunnelError("node-refused", f"The cluster could not run it in the pod: {status.message[:500]}")

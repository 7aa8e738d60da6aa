"""A session's channel: a shell, a command, or a copy of files."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import asyncssh
from asyncssh.stream import SSHServerStreamSession

from gpuyard.gateway.ssh.messages import Entry
from gpuyard.gateway.state import Gateway
from gpuyard.gateway.tunnels import job
from gpuyard.protocol.exec import DEFAULT_TERM, MAX_COMMAND_BYTES, TERM_PATTERN, Exec, Exited, Size, Stderr
from gpuyard.protocol.tunnel import CHUNK_BYTES, EndOfData, Tunnel, TunnelCut, TunnelError
from gpuyard.shared.race import race

_FAILED = 255  # as ssh's own failures


@dataclass(frozen=True)
class Streams:
    channel: asyncssh.SSHServerChannel[bytes]
    stdin: asyncssh.SSHReader[bytes]
    stdout: asyncssh.SSHWriter[bytes]
    stderr: asyncssh.SSHWriter[bytes]

    def fail(self, reason: str) -> None:
        line = "".join(character for character in reason if character.isprintable())
        with suppress(OSError):
            self.stderr.write((f"\r\n{line}\r\n" if self.channel.get_terminal_type() else f"{line}\n").encode())
        self.channel.exit(_FAILED)


class Session(SSHServerStreamSession[bytes]):
    """asyncssh's own would start SFTP by itself, outside the connection's permit."""

    def __init__(self, begin: Callable[[Streams], object], on_closed: Callable[[], None]) -> None:
        super().__init__(None)
        self._begin, self._on_closed = begin, on_closed

    def shell_requested(self) -> bool:
        return True

    def exec_requested(self, command: str) -> bool:
        return True

    def subsystem_requested(self, subsystem: str) -> bool:
        return subsystem == "sftp"

    def session_started(self) -> None:
        channel = self._chan
        assert isinstance(channel, asyncssh.SSHServerChannel)
        stderr = asyncssh.SSHWriter(self, channel, asyncssh.EXTENDED_DATA_STDERR)
        self._begin(Streams(channel, asyncssh.SSHReader(self, channel), asyncssh.SSHWriter(self, channel), stderr))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._on_closed()


async def serve_session(gateway: Gateway, streams: Streams, entry: Entry) -> None:
    """Raises TunnelError."""
    if not entry.workload_id:
        raise TunnelError("no-such-container", "This entry only leads on to containers; use `ssh NAME.yard`.")
    channel = streams.channel
    script, term = channel.get_command(), channel.get_terminal_type()
    if script and (len(script.encode()) > MAX_COMMAND_BYTES or "\0" in script):
        raise TunnelError("invalid", f"A command must be text of at most {MAX_COMMAND_BYTES:,} bytes.")
    columns, rows, *_ = channel.get_terminal_size()
    errand = Exec(
        workload_id=entry.workload_id,
        script=script,
        terminal=None if term is None else Size.nearest(rows, columns),
        term=term if term and re.fullmatch(TERM_PATTERN, term) else DEFAULT_TERM,
    )
    async with gateway.tunnels.open(job(entry.server_id, errand)) as tunnel:
        with suppress(OSError, asyncssh.Error):  # the client has gone
            await race(_outwards(tunnel, streams), _inwards(tunnel, streams), channel.wait_closed())


async def _outwards(tunnel: Tunnel, streams: Streams) -> None:
    while not isinstance(piece := await tunnel.receive(Stderr | Exited), Exited):
        writer, data = (streams.stdout, piece) if isinstance(piece, bytes) else (streams.stderr, piece.data)
        writer.write(data)
        await writer.drain()
    streams.stdout.write_eof()
    streams.channel.exit(piece.code)


async def _inwards(tunnel: Tunnel, streams: Streams) -> None:
    with suppress(TunnelCut):  # the reason is for the other way to read
        while True:
            try:
                data = await streams.stdin.read(CHUNK_BYTES)
            except asyncssh.TerminalSizeChanged as change:
                await tunnel.tell(Size.nearest(change.height, change.width))
            except (asyncssh.BreakReceived, asyncssh.SignalReceived):
                continue
            else:
                if not data:
                    break
                await tunnel.send(data)
        await tunnel.tell(EndOfData())
    await asyncio.Future()

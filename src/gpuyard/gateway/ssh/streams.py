"""A session's channel, as streams."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import asyncssh
from asyncssh.stream import SSHServerStreamSession

from gpuyard.gateway.ssh.pacing import Pace, Paced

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


class Session(Paced, SSHServerStreamSession[bytes]):
    """asyncssh's own would start SFTP by itself, outside the connection's permit."""

    def __init__(self, pace: Pace, begin: Callable[[Streams], object], on_closed: Callable[[], None]) -> None:
        super().__init__(None)
        self.pace, self._begin, self._on_closed = pace, begin, on_closed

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

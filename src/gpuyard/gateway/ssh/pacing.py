"""asyncssh heeds only a channel's window, which the client chooses, and hangs up once TCP has left much untaken."""

import asyncio
from typing import Any

import asyncssh
from asyncssh.stream import SSHStreamSession

from gpuyard.gateway.stalls import TOO_MANY, USER_ID, Stalls


class Pace:
    """Of one connection."""

    def __init__(self, conn: asyncssh.SSHServerConnection, stalls: Stalls) -> None:
        self.conn, self.stalls = conn, stalls
        self.flowing = asyncio.Event()
        self.flowing.set()
        vars(conn).update(pause_writing=self._pause, resume_writing=self._resume)  # it has no hook for these

    def _pause(self) -> None:
        asyncssh.SSHServerConnection.pause_writing(self.conn)
        self.flowing.clear()

    def _resume(self) -> None:
        asyncssh.SSHServerConnection.resume_writing(self.conn)
        self.flowing.set()


class Paced(SSHStreamSession[bytes]):
    """Its writers also wait for TCP, and count among their user's stalled connections meanwhile."""

    pace: Pace
    _waiting = 0

    async def drain(self, datatype: Any) -> None:
        self._waiting += 1
        try:
            if (self._write_paused or not self.pace.flowing.is_set()) and (user_id := USER_ID.get()):
                self.pace.stalls.note(user_id, self)
            await self.pace.flowing.wait()
            await super().drain(datatype)
        finally:
            self._waiting -= 1

    def is_stalled(self) -> bool:
        return self._waiting > 0 and not self.pace.conn.is_closed()

    def cut(self) -> None:
        """A channel alone ends only once the client agrees."""
        self.pace.conn.disconnect(asyncssh.DISC_BY_APPLICATION, TOO_MANY)

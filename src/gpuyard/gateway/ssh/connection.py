"""One SSH connection: the key says who it is, and the login name which container.

OpenSSH before 10.0 cannot put the host's name into the login name. So a wildcard entry jumps: it signs in as
JUMP_USER, asks for NAME.yard, and makes a second connection inside that channel.
"""

import asyncio
import logging
import socket
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import asyncssh

from gpuyard.errors import GpuyardError
from gpuyard.gateway.permits import Permit
from gpuyard.gateway.ssh.forwarding import Forward
from gpuyard.gateway.ssh.messages import Admit, Entry, WhoseKey
from gpuyard.gateway.ssh.pacing import Pace
from gpuyard.gateway.ssh.session import serve_session
from gpuyard.gateway.ssh.streams import Session, Streams
from gpuyard.gateway.state import Gateway
from gpuyard.shared.ssh import JUMP_USER

MAX_STRANGERS = 500
MAX_STRANGERS_OF_AN_ADDRESS = 50  # a class can share one address
MAX_KEYS_TRIED = 30
MAX_CHANNELS_OF_A_USER = 512
# A stalled channel holds up to twice its window. One that is narrow is only slower over a long distance.
WIDE_CHANNELS_OF_A_USER = 16
WIDE_WINDOW_BYTES, NARROW_WINDOW_BYTES = 2 * 2**20, 64 * 2**10
_CROWDED = "Too many SSH connections are signing in at once; try again in a minute."
_LAST_WORDS_S = 2  # for the channels to tell why they end
_LINGER_S = 5


class Counts(NamedTuple):
    strangers: Counter[str]  # connections that have yet to sign in, by address
    channels: Counter[str]  # by user
    lingering: set[socket.socket]  # of connections that were turned away


class Connection(asyncssh.SSHServer):
    """What is not overridden is refused: passwords, -R, sockets, tunnel devices."""

    def __init__(
        self,
        gateway: Gateway,
        counts: Counts,
        serve_inside: Callable[[socket.socket, str, str], Awaitable[None]],
        login: str | None = None,
        address: str | None = None,
    ) -> None:
        self._gateway, self._counts, self._serve_inside = gateway, counts, serve_inside
        self._login, self._address = login, address or ""
        self._is_stranger = False
        self._keys_tried = 0
        self._last_tried = "", ""  # a fingerprint, and its user's id
        self._user_id = ""
        self._tasks: set[asyncio.Task[Any]] = set()
        self._admitted: asyncio.Future[Permit[Entry] | GpuyardError] = asyncio.get_running_loop().create_future()

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._conn, self._pace, strangers = conn, Pace(conn, self._gateway.stalls), self._counts.strangers
        self._address = self._address or (conn.get_extra_info("peername") or ["unknown"])[0]
        if strangers.total() >= MAX_STRANGERS or strangers[self._address] >= MAX_STRANGERS_OF_AN_ADDRESS:
            # After asyncssh's greeting, which follows this call, or the client would not show the reason.
            asyncio.get_running_loop().call_soon(self._turn_away)
        else:
            self._is_stranger = True
            strangers[self._address] += 1

    def _turn_away(self) -> None:
        """The socket stays open a while, or the client would fail in its next write before it read the reason."""
        lingering = self._counts.lingering
        with suppress(OSError):
            if len(lingering) < MAX_STRANGERS and (own := self._conn.get_extra_info("socket")):
                lingering.add(copy := own.dup())
                asyncio.get_running_loop().call_later(_LINGER_S, _let_go, lingering, copy)
        self._conn.disconnect(asyncssh.DISC_TOO_MANY_CONNECTIONS, _CROWDED)

    def connection_lost(self, exc: Exception | None) -> None:
        self._no_stranger()
        for task in self._tasks:
            task.cancel()

    def public_key_auth_supported(self) -> bool:
        return True

    async def validate_public_key(self, username: str, key: asyncssh.SSHKey) -> bool:
        self._keys_tried += 1
        if self._keys_tried > MAX_KEYS_TRIED:
            self._conn.disconnect(asyncssh.DISC_NO_MORE_AUTH_METHODS_AVAILABLE, "Too many keys; name yours with -i.")
            return False
        try:
            user_id = await self._gateway.hub.ask(WhoseKey(key.get_fingerprint()), str)
        except GpuyardError:
            return False
        # Nothing is awaited between here, the check of the signature and auth_completed, so no other key slips in.
        self._last_tried = key.get_fingerprint(), user_id
        return bool(user_id)

    def auth_completed(self) -> None:
        self._no_stranger()
        username = self._conn.get_extra_info("username")
        self._login = self._login or (None if username == JUMP_USER else username)
        fingerprint, self._user_id = self._last_tried
        self._begin(self._stay(Admit(fingerprint, self._login, self._address)))

    def session_requested(self) -> Any:
        channel = self._conn.create_server_channel(window=self._take_channel())
        return channel, Session(
            self._pace, lambda streams: self._begin(self._session(streams)), self._give_back_channel
        )

    def connection_requested(self, dest_host: str, dest_port: int, orig_host: str, orig_port: int) -> Any:
        channel = self._conn.create_tcp_channel(window=self._take_channel())
        forward = Forward(self._gateway, dest_host, dest_port)
        serving = self._begin(self._forward(forward))
        serving.add_done_callback(lambda _: self._give_back_channel())
        serving.add_done_callback(lambda _: forward.fail("The connection is closed."))
        return channel, forward.opened(self._pace)

    async def _stay(self, question: Admit) -> None:
        why: GpuyardError
        try:
            ticket = await self._gateway.hub.ask(question, str)
            with await self._gateway.permits.redeem(ticket, Entry) as permit:
                self._admitted.set_result(permit)
                why = await asyncio.shield(permit.revoked)
        except GpuyardError as error:
            self._admitted.set_result(why := error)
        await asyncio.sleep(_LAST_WORDS_S)
        self._conn.disconnect(asyncssh.DISC_BY_APPLICATION, str(why))

    async def _session(self, streams: Streams) -> None:
        try:
            await self._under_permit(partial(serve_session, self._gateway, streams))
        except GpuyardError as error:
            streams.fail(str(error))

    async def _forward(self, forward: Forward) -> None:
        try:
            if self._login is None:
                jump = partial(forward.jump, lambda end, login: self._serve_inside(end, login, self._address))
                await self._under_permit(jump, outlasts_permit=True)
            else:
                await self._under_permit(forward.connect)
        except GpuyardError as error:
            forward.fail(str(error))

    async def _under_permit(
        self, work: Callable[[Entry], Coroutine[Any, Any, None]], outlasts_permit: bool = False
    ) -> None:
        """A jump outlasts it by a moment, so that the connection inside, which has its own, can tell why it ends."""
        permit = await asyncio.shield(self._admitted)
        if isinstance(permit, GpuyardError):
            raise permit
        if permit.revoked.done():
            raise permit.revoked.result()
        await (work(permit.purpose) if outlasts_permit else permit.run(work(permit.purpose)))

    def _take_channel(self) -> int:
        """Its window. It counts from its opening, as a channel that never begins anything still holds data."""
        if self._counts.channels[self._user_id] >= MAX_CHANNELS_OF_A_USER:
            reason = f"You have {MAX_CHANNELS_OF_A_USER} SSH channels open; close some."
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_RESOURCE_SHORTAGE, reason)
        self._counts.channels[self._user_id] += 1
        is_wide = self._counts.channels[self._user_id] <= WIDE_CHANNELS_OF_A_USER
        return WIDE_WINDOW_BYTES if is_wide else NARROW_WINDOW_BYTES

    def _give_back_channel(self) -> None:
        self._counts.channels[self._user_id] -= 1

    def _no_stranger(self) -> None:
        if self._is_stranger:
            self._is_stranger, strangers = False, self._counts.strangers
            strangers -= Counter([self._address])  # in place, and an address at 0 is dropped

    def _begin(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logging.getLogger("gpuyard.gateway").error("An SSH connection failed", exc_info=error)
            self._conn.abort()


def _let_go(lingering: set[socket.socket], one: socket.socket) -> None:
    lingering.remove(one)
    one.close()

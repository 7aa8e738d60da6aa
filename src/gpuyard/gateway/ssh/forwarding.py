"""The channels of -L, -D and -J. None ever makes the gateway itself connect anywhere."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import asyncssh
from asyncssh.stream import SSHTCPStreamSession

from gpuyard.gateway.messages import job
from gpuyard.gateway.ssh.messages import Entry
from gpuyard.gateway.ssh.pacing import Pace, Paced
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.connect import Connect
from gpuyard.protocol.tunnel import CHUNK_BYTES, TunnelError, carry_stream
from gpuyard.shared.race import race

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_MAX_PORT = 65535


class _Session(Paced, SSHTCPStreamSession[bytes]):
    pass


class Forward:
    def __init__(self, gateway: Gateway, host: str, port: int) -> None:
        self._gateway, self._host, self._port = gateway, host.lower(), port
        self._refusal: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._streams: asyncio.Future[tuple[Any, Any]] = asyncio.get_running_loop().create_future()

    async def opened(self, pace: Pace) -> SSHTCPStreamSession[bytes]:
        """For asyncssh, which tells the client of a refusal."""
        if refusal := await self._refusal:
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, refusal)
        session = _Session(self._take_streams)
        session.pace = pace
        return session

    def fail(self, reason: str) -> None:
        if not self._refusal.done():
            self._refusal.set_result(reason)

    async def connect(self, entry: Entry) -> None:
        if self._host not in _LOOPBACK or not 0 < self._port <= _MAX_PORT:
            raise TunnelError("not-forwarded", "Only the container's own ports are forwarded; ask for localhost:PORT.")
        errand = Connect(workload_id=entry.workload_id, port=self._port)
        async with self._gateway.tunnels.open(job(entry.server_id, errand)) as tunnel:
            with suppress(asyncssh.Error):
                await carry_stream(tunnel, *await self._accept())

    async def jump(self, serve: Callable[[socket.socket, str], Awaitable[None]], _: Entry) -> None:
        login = self._host.rpartition(".")[0]
        if not login:
            raise TunnelError("no-such-container", "Name a container as NAME.yard.")
        reader, writer = await self._accept()
        own_end, its_end = socket.socketpair()
        own_reader, own_writer = await asyncio.open_connection(sock=own_end, limit=CHUNK_BYTES)

        async def inside() -> None:
            await serve(its_end, login)
            await asyncio.Future()  # it goes on by itself, and its end is seen on the socket

        try:
            await race(inside(), _copy(reader, own_writer), _copy(own_reader, writer))
        finally:
            own_writer.close()
            writer.close()

    async def _accept(self) -> tuple[Any, Any]:
        if not self._refusal.done():
            self._refusal.set_result(None)
        return await self._streams

    def _take_streams(self, reader: Any, writer: Any) -> None:
        if self._streams.cancelled():
            writer.close()
        else:
            self._streams.set_result((reader, writer))


async def _copy(reader: Any, writer: Any) -> None:
    with suppress(OSError, asyncssh.Error):
        while data := await reader.read(CHUNK_BYTES):
            writer.write(data)
            await writer.drain()

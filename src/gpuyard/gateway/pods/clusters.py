"""The connections to API servers."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import aiohttp

from gpuyard.gateway.pods.messages import Namespace
from gpuyard.kube.api import Api, ApiError, path_of
from gpuyard.kube.credentials import Credentials
from gpuyard.protocol.tunnel import KEEP_ALIVE_S, Tunnel, TunnelCut, TunnelError

_CLOSE_TIMEOUT_S = 1


class Pods:
    """Those of one namespace."""

    def __init__(self, api: Api, namespace: str) -> None:
        self.api, self._namespace = api, namespace

    def path(self, name: str | None = None, part: str | None = None) -> str:
        return path_of("pods", self._namespace, name) + (f"/{part}" if part else "")

    @asynccontextmanager
    async def channels(
        self, name: str, part: str, protocol: str, query: list[tuple[str, str]]
    ) -> AsyncIterator["Channels"]:
        with explained():
            socket = await self.api.socket(self.path(name, part), [protocol], query)
        channels = Channels(socket)
        keeping_alive = asyncio.create_task(channels.keep_alive())
        try:
            yield channels
        finally:
            keeping_alive.cancel()
            with suppress(TimeoutError):  # the close waits behind data that a program may never read
                async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                    await socket.close()


class Channels:
    """Kubernetes' streams over one WebSocket: the first byte of each message names its stream."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse[Any]) -> None:
        self._socket, self._tunnel = socket, Tunnel(socket)
        self._is_waiting = False

    async def keep_alive(self) -> None:
        """Not while there is more to read: the other end may have closed, and would answer with a reset."""
        with suppress(OSError, aiohttp.ClientError):
            while True:
                await asyncio.sleep(KEEP_ALIVE_S)
                if self._is_waiting:
                    await self._socket.pong()

    async def send(self, channel: int, data: bytes) -> None:
        """Raises TunnelCut."""
        await self._tunnel.send(bytes([channel]) + data)

    async def receive(self) -> tuple[int, bytes] | None:
        """None at the close."""
        self._is_waiting = True
        try:
            while True:
                if isinstance(frame := await self._tunnel.next_frame(), bytes) and len(frame) > 1:
                    return frame[0], frame[1:]
        except TunnelCut:
            return None
        finally:
            self._is_waiting = False


class Clusters:
    def __init__(self) -> None:
        self._apis: dict[Credentials, Api] = {}

    def pods_in(self, namespace: Namespace) -> Pods:
        if namespace.credentials not in self._apis:
            self._apis[namespace.credentials] = Api(namespace.credentials)
        return Pods(self._apis[namespace.credentials], namespace.name)

    async def close(self) -> None:
        for api in self._apis.values():
            await api.close()


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status == 404:
            raise TunnelError("not-running", "The container has stopped.") from error
        if error.status in (401, 403):
            detail = f"The cluster refuses the hub; an admin should check the pool's kubeconfig and rights. {error}"
            raise TunnelError("cluster-refused", detail) from error
        raise TunnelError("cluster-refused" if error.status else "cluster-unreachable", str(error)) from error

"""Requests to the Engine API, with typed answers and the agent's own errors."""

import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import aiodocker
import aiohttp
import msgspec

from gpuyard.agent.edges import EngineRefused, EngineUnreachable
from gpuyard.shared.versions import numbers

OLDEST_API = (1, 40)  # the first with GPU requests
PREFERRED_API = (1, 44)  # the oldest that every current engine accepts
TIMEOUT_S = 60.0
_GREETING_TIMEOUT_S = 15.0
_MAX_MESSAGE_LENGTH = 400

T = TypeVar("T")


class Version(msgspec.Struct, rename="pascal"):
    version: str
    api_version: str
    min_api_version: str = msgspec.field(name="MinAPIVersion", default="1.12")


class _Failure(msgspec.Struct):
    message: str


class DockerSaidNo(EngineRefused):
    def __init__(self, status: int, message: str) -> None:
        self.status = status
        words = " ".join(message.split()).rstrip(".")
        # Docker wraps an error in its callers' words, so the cause comes last.
        self.message = words if len(words) <= _MAX_MESSAGE_LENGTH else "…" + words[-_MAX_MESSAGE_LENGTH:]
        super().__init__("docker-refused", f"Docker refused: {self.message}.")


class Api:
    """aiodocker finds the engine and holds the connection. Its own calls are not used: their streams take a cut
    connection for a finished pull, and cannot be closed, which is how a pull is cancelled.
    """

    def __init__(self, docker_host: str | None) -> None:
        self._docker_host = docker_host or os.environ.get("DOCKER_HOST") or None
        self._docker: aiodocker.Docker | None = None
        self._prefix: str | None = None
        self.newest: tuple[int, ...] = OLDEST_API  # of the engine's API versions

    async def negotiate(self) -> Version:
        version = await self.ask(Version, "GET", "/version", timeout_s=_GREETING_TIMEOUT_S)
        newest, oldest = numbers(version.api_version)[:2], numbers(version.min_api_version)[:2]
        if newest < OLDEST_API:
            raise EngineUnreachable("docker-too-old", f"Docker {version.version} cannot give out GPUs; upgrade it.")
        self.newest = newest
        self._prefix = "/v{}.{}/".format(*max(oldest, min(newest, PREFERRED_API)))
        return version

    async def ask(
        self,
        kind: type[T],
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        body: object = None,
        timeout_s: float | None = TIMEOUT_S,
    ) -> T:
        async with self.open(method, path, params, body, timeout_s) as stream:
            return msgspec.json.decode(await stream.read(), type=kind)

    async def tell(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        body: object = None,
        timeout_s: float | None = TIMEOUT_S,
    ) -> None:
        async with self.open(method, path, params, body, timeout_s) as stream:
            await stream.read()

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        body: object = None,
        timeout_s: float | None = TIMEOUT_S,
        headers: Mapping[str, str] | None = None,
        data: AsyncIterator[bytes] | bytes | None = None,
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """`timeout_s` limits each silence, not the whole answer."""
        async with self._request(method, path, timeout_s, params=params, json=body, data=data, headers=headers) as said:
            yield said.content

    async def head(self, path: str, params: Mapping[str, str]) -> Mapping[str, str]:
        async with self._request("HEAD", path, TIMEOUT_S, params=params) as said:
            return said.headers

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, timeout_s: float | None, **parts: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        # Some names come from the hub. aiohttp resolves `..`, which would lead to any route of the engine.
        if ".." in unquote(path).split("/") or re.search("[?#]", path):
            raise EngineRefused("invalid-spec", "The image's name is not one that Docker accepts.")
        if not path.startswith("/"):
            if self._prefix is None:
                await self.negotiate()
            path = f"{self._prefix}{path}"
        docker = self._connection()
        timeout = aiohttp.ClientTimeout(connect=TIMEOUT_S, sock_read=timeout_s)
        try:
            async with docker.session.request(
                method, docker.docker_host + path, timeout=timeout, allow_redirects=False, **parts
            ) as response:
                if response.status >= 400:
                    raise DockerSaidNo(response.status, _message(await response.read()))
                yield response
        except (aiohttp.ClientError, OSError, EOFError, msgspec.DecodeError) as error:
            raise _unreachable(error) from error

    def locate(self, path: str) -> tuple[str, str]:
        """The engine's socket and the whole path, for a request that takes over its connection."""
        connector = self._connection().connector
        if not isinstance(connector, aiohttp.UnixConnector):
            raise EngineRefused("docker-remote", "Terminals need the agent's DOCKER_HOST to be a Unix socket.")
        return connector.path, f"{self._prefix}{path}"

    async def close(self) -> None:
        if self._docker:
            await self._docker.close()

    def _connection(self) -> aiodocker.Docker:
        if self._docker is None:
            try:
                self._docker = aiodocker.Docker(url=self._docker_host)
            except AssertionError as error:  # how aiodocker says that it found no socket
                raise _unreachable(error) from error
            except (ValueError, OSError, ImportError, aiodocker.DockerError) as error:
                detail = "DOCKER_HOST or the Docker context is unusable; set it as unix:///var/run/docker.sock."
                raise EngineUnreachable("docker-unreachable", detail) from error
        return self._docker


def image_path(name: str) -> str:
    return f"images/{quote(name, safe='/:@')}"


async def lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """aiohttp's own refuses a long line, and an event holds every label that an image cares to have."""
    rest = b""
    async for chunk in stream.iter_any():
        *whole, rest = (rest + chunk).split(b"\n")
        for line in whole:
            yield line


def _unreachable(error: Exception) -> EngineUnreachable:
    if isinstance(getattr(error, "os_error", None), PermissionError):
        return EngineUnreachable("docker-denied", "The agent may not use Docker's socket; run it as root.")
    if isinstance(error, msgspec.DecodeError):
        return EngineUnreachable("docker-unreadable", f"The engine does not answer as Docker does ({error}).")
    if isinstance(error, TimeoutError):
        return EngineUnreachable("docker-unresponsive", "Docker does not answer in time; check the docker service.")
    return EngineUnreachable("docker-unreachable", "Docker is not running on this server; install or start it.")


def _message(body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_Failure).message
    except msgspec.DecodeError:
        return body.decode(errors="replace")

"""Requests to an API server, decoded by msgspec, which keeps only the fields that are used.

lightkube would replace only the plain requests: it has no port-forward and no interactive exec, sets no limit on an
answer, and misses deletions when a watch expires.

aiohttp is imported late, as it would cost every hub memory that only one with a pool needs.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from gpuyard import __version__
from gpuyard.errors import GpuyardError
from gpuyard.kube.credentials import Credentials
from gpuyard.shared.dialling import open_socket

if TYPE_CHECKING:
    from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, ClientWebSocketResponse

CONNECT_TIMEOUT_S = 10
ANSWER_TIMEOUT_S = 30
MAX_REASON_LENGTH = 500
MAX_ANSWER_MIB = 128  # lists come in pages
TRIES_WHILE_BUSY, LONGEST_WAIT_S = 6, 5
MERGE = "application/strategic-merge-patch+json"

_MAX_STATUS_BYTES = 64 * 1024
_GROUPS = {
    "jobs": "apis/batch/v1",
    "networkpolicies": "apis/networking.k8s.io/v1",
    "tokenreviews": "apis/authentication.k8s.io/v1",
    "selfsubjectaccessreviews": "apis/authorization.k8s.io/v1",
}


def _is_news(record: logging.LogRecord) -> bool:
    """uvloop can resume a paused read after its connection was reset. The reader hears of the reset as usual."""
    return not (
        record.exc_info and "SSL protocol" in str(record.msg) and "handler is closed" in str(record.exc_info[1])
    )


logging.getLogger("asyncio").addFilter(_is_news)


class ApiError(GpuyardError):
    """A status of 0 means that no answer came, so the request may or may not have been carried out."""

    def __init__(self, status: int, reason: str, kind: str = "") -> None:
        self.status, self.reason, self.kind = status, sentence(reason), kind
        super().__init__(self.reason)


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""
    reason: str = ""


def sentence(text: str) -> str:
    """A cluster's words, short and in one line."""
    return "".join(filter(str.isprintable, " ".join(text[:MAX_REASON_LENGTH].split()))).rstrip(".") + "."


def require_within(most_mib: int, content: bytes | bytearray) -> None:
    if len(content) > most_mib * 2**20:
        raise ApiError(0, f"The API server sent more than {most_mib} MiB at once, which is the limit")


def path_of(resource: str, namespace: str | None = None, name: str | None = None) -> str:
    parts = ["", _GROUPS.get(resource, "api/v1"), *(["namespaces", namespace] if namespace else []), resource]
    return "/".join([*parts, name] if name else parts)


def resource_of(kind: str) -> str:
    return f"{kind.lower()}s".replace("policys", "policies")


class Api:
    """Make it on the event loop. It follows no redirect, and takes no proxy or .netrc from the environment."""

    def __init__(self, credentials: Credentials) -> None:
        import aiohttp

        class Connector(aiohttp.TCPConnector):
            async def connect(self, *given: Any, **named: Any) -> Any:
                """At the end of a connection uvloop drops what it has read ahead for a slow reader, so it must not."""
                connection: Any = await super().connect(*given, **named)
                if connection.transport:
                    connection.transport.set_read_buffer_limits(1, 0)
                return connection

        self._credentials = credentials
        self._session = aiohttp.ClientSession(
            connector=Connector(ssl=credentials.ssl_context(), limit=0),
            headers=credentials.headers | {"User-Agent": f"gpuyard/{__version__}"},
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[_in_its_turn],
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S),
        )

    async def call(self, method: str, path: str, body: object = None, shape: Any = None, **query: str | int) -> Any:
        """A PATCH is a strategic merge."""
        async with self.open(method, path, body, silence_s=ANSWER_TIMEOUT_S, **query) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                require_within(MAX_ANSWER_MIB, content)
            return None if shape is None else msgspec.json.decode(content, type=shape)

    async def call_unless(self, status: int, method: str, path: str, body: object = None, shape: Any = None) -> Any:
        """None where the answer has that status."""
        try:
            return await self.call(method, path, body, shape)
        except ApiError as error:
            if error.status != status:
                raise
        return None

    async def create(self, path: str, body: object, shape: Any = None) -> Any:
        """None where it is there already. A quota that two count against at once answers 409 too, and makes nothing."""
        try:
            return await self.call("POST", path, body, shape)
        except ApiError as error:
            if error.kind != "AlreadyExists":
                raise
        return None

    @asynccontextmanager
    async def open(
        self, method: str, path: str, body: object = None, silence_s: Any = None, **query: str | int
    ) -> AsyncIterator["ClientResponse"]:
        import aiohttp

        with self._as_api_errors():
            async with self._session.request(
                method,
                self._credentials.server + path,
                params=query,
                data=None if body is None else msgspec.json.encode(body),
                headers={"Content-Type": MERGE if method == "PATCH" else "application/json"},
                server_hostname=self._credentials.tls_server_name,
                timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S, sock_read=silence_s),
            ) as response:
                if response.status >= 400:
                    raise await _error_of(response)
                yield response

    async def socket(
        self, path: str, protocols: Sequence[str], query: Sequence[tuple[str, str]] = ()
    ) -> "ClientWebSocketResponse[bool]":
        with self._as_api_errors():
            return await open_socket(
                self._session,
                self._credentials.server + path,
                params=query,
                protocols=protocols,
                server_hostname=self._credentials.tls_server_name,
            )

    async def close(self) -> None:
        await self._session.close()

    @contextmanager
    def _as_api_errors(self) -> Iterator[None]:
        import aiohttp

        try:
            yield
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(error.status, f"The API server answered {error.status}") from error
        except aiohttp.ClientConnectorCertificateError as error:
            raise ApiError(0, "The API server's certificate is not one that the kubeconfig trusts") from error
        except aiohttp.ClientSSLError as error:
            raise ApiError(0, "No TLS connection can be made there, so it may not be the API server's port") from error
        except aiohttp.ClientConnectorError as error:
            cause = os.strerror(number) if (number := error.errno or 0) > 0 else error.strerror  # DNS's are below 0
            raise ApiError(0, f"The API server cannot be reached ({cause or 'no route'})") from error
        except TimeoutError as error:
            raise ApiError(0, "The API server does not answer in time") from error
        except (aiohttp.ClientError, UnicodeError) as error:
            raise ApiError(0, "The connection to the API server broke") from error
        except msgspec.DecodeError as error:
            raise ApiError(0, f"The answer is not a Kubernetes API server's: {error}") from error


async def _in_its_turn(request: "ClientRequest", send: "ClientHandlerType") -> "ClientResponse":
    """A busy server has done nothing, and says when to ask again. Only here can a WebSocket's redirect be refused."""
    response = await send(request)
    for _ in range(TRIES_WHILE_BUSY - 1):
        if response.status != 429:
            break
        wait = response.headers.get("Retry-After", "")[:9]
        response.close()
        await asyncio.sleep(min(int(wait) if wait.isdecimal() else 1, LONGEST_WAIT_S))
        response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise ApiError(response.status, f"The API server answered {response.status}")
    return response


async def _error_of(response: "ClientResponse") -> ApiError:
    if response.status == 401:
        return ApiError(401, "The cluster does not accept the kubeconfig's credentials, which may have expired")
    try:
        told = msgspec.json.decode(await response.content.read(_MAX_STATUS_BYTES), type=Status)
    except msgspec.DecodeError:
        told = Status()
    return ApiError(response.status, told.message or f"The API server answered {response.status}", told.reason)

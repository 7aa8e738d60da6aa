"""Where the hub is, whom to trust there, and this server's credential."""

import ssl
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

import aiohttp
from msgspec import Struct

from gpuyard.errors import GpuyardError
from gpuyard.protocol.join import STANDBY_HEADER
from gpuyard.shared.loopback import is_loopback
from gpuyard.shared.ports import MAX_HUB_ADDRESSES

CONNECT_TIMEOUT_S = 10.0
ANSWER_TIMEOUT_S = 60.0

Connector = Callable[..., aiohttp.TCPConnector]


class BadHubAddress(GpuyardError):
    pass


class Membership(Struct, frozen=True, kw_only=True):
    hubs: tuple[str, ...]  # the addresses of the hub and its standbys
    credential: str
    ca_pem: str | None = None  # None: the system's roots
    token_sha256: str  # of the join token, to tell it from a new one
    machine_id: str | None = None

    def session(self, connector: Connector = aiohttp.TCPConnector) -> aiohttp.ClientSession:
        if self.ca_pem is None:
            return open_session(self.hubs, trust=True, connector=connector)
        context = ssl.create_default_context(cadata=self.ca_pem)
        # This CA signs for one hub and its standbys alone, which are then right under any name or address.
        context.check_hostname = False
        return open_session(self.hubs, trust=context, connector=connector)


def open_session(
    hubs: Sequence[str], *, trust: ssl.SSLContext | bool, connector: Connector = aiohttp.TCPConnector
) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector(ssl=trust, force_close=True, limit=0),
        timeout=aiohttp.ClientTimeout(total=ANSWER_TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
        trust_env=not any(is_loopback(urlsplit(each).hostname or "") for each in hubs),
    )


def hub_addresses(text: str, *, plain_http: bool) -> tuple[str, ...]:
    hubs = dict.fromkeys(hub_address(each, plain_http=plain_http) for each in text.split(","))
    if len(hubs) > MAX_HUB_ADDRESSES:
        raise BadHubAddress(f"--hub takes at most {MAX_HUB_ADDRESSES} addresses.")
    return tuple(hubs)


def hub_address(text: str, *, plain_http: bool) -> str:
    malformed = BadHubAddress("--hub takes the hub's address, such as https://hub.example.org:8470.")
    try:
        url = urlsplit(text.strip())
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.username:
            raise malformed
    except ValueError as error:
        raise malformed from error
    if url.scheme == "http" and not plain_http and not is_loopback(url.hostname):
        raise BadHubAddress(
            f"Plain HTTP would show this server's credential to the network; "
            f"use https://{url.netloc}, or add --plain-http."
        )
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"


def why_unreachable(error: Exception) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not one that this server trusts"
        case aiohttp.ClientSSLError():
            return "it does not speak HTTPS"
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            return "the proxy in the environment does not connect to it"
        case aiohttp.ClientConnectorDNSError():
            return "its name is unknown"
        case aiohttp.ClientConnectorError():
            return "nothing answers there"
        case aiohttp.ClientResponseError(headers=headers) if headers and STANDBY_HEADER in headers:
            return "it is a standby"
        case aiohttp.ClientResponseError():
            return f"it answers with HTTP status {error.status}"
        case TimeoutError():
            return "it does not answer in time"
    return "the connection broke"

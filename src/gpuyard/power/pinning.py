"""HTTPS to one BMC. Most have a self-signed certificate, so it is known by its hash and not by an authority."""

import hashlib
import socket
import ssl
import time
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from sushy.connector import Connector
from urllib3.util import create_urllib3_context

from gpuyard.power.errors import BadAnswer, Busy, UnknownHost, Unreachable

CONNECT_TIMEOUT_S = 5
READ_TIMEOUT_S = 20
MAX_RETRY_AFTER_S = 5


def certificate_shown(host: str, port: int) -> str:
    """The SHA-256 of its certificate. No credential is sent."""
    try:
        pem = ssl.get_server_certificate((host, port), timeout=CONNECT_TIMEOUT_S)
    except socket.gaierror as error:
        raise UnknownHost from error
    except ssl.SSLError as error:
        raise BadAnswer("The BMC does not speak HTTPS with TLS 1.2 or newer on that port.") from error
    except OSError as error:
        raise Unreachable from error
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()


class PinnedConnector(Connector):  # type: ignore[misc]
    def __init__(self, host: str, port: int, certificate_sha256: str) -> None:
        self.origin = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        super().__init__(
            self.origin,
            verify=False,
            server_side_retries=1,  # one attempt: with 0, sushy sends a reset three times if its answer is lost
            default_request_timeout=READ_TIMEOUT_S,
            connect_timeout=CONNECT_TIMEOUT_S,
        )
        self._session.trust_env = False  # neither a proxy nor ~/.netrc is meant for a BMC
        adapter = _OneHost(host, port, certificate_sha256)
        for scheme in ("https://", "http://"):
            self._session.mount(scheme, adapter)


class _OneHost(HTTPAdapter):
    """A redirect or a link in a document could otherwise take the password or the session's token anywhere."""

    def __init__(self, host: str, port: int, certificate_sha256: str) -> None:
        self._origin = ("https", host.lower(), port)
        self._certificate_sha256 = certificate_sha256
        super().__init__()

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        # With no context, urllib3 would load every authority for each request, only to consult none.
        tls = create_urllib3_context(cert_reqs=ssl.CERT_NONE)
        super().init_poolmanager(*args, **options, ssl_context=tls, assert_fingerprint=self._certificate_sha256)

    def send(self, request: PreparedRequest, *args: Any, **options: Any) -> Response:
        url = urlsplit(request.url or "")
        if (url.scheme, url.hostname, url.port or 443) != self._origin:
            raise BadAnswer("The BMC points to another address, and its credentials go only to the one that was set.")
        answer = super().send(request, *args, **options)
        if (wait := _retry_after(answer)).isdecimal() and int(wait) <= MAX_RETRY_AFTER_S:
            answer.close()
            time.sleep(int(wait))
            answer = super().send(request, *args, **options)
        if _retry_after(answer):  # sushy would ask again at once
            answer.close()
            raise Busy(f"HTTP {answer.status_code}")
        return answer


def _retry_after(answer: Response) -> str:
    """With these statuses the BMC has done nothing, so even a reset may be sent again."""
    busy = answer.status_code in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS)
    return answer.headers.get("Retry-After", "").strip() if busy else ""

"""uvicorn, set up with the hub's own connections and their TLS."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp

from gpuyard.hub.api.connections import Connection
from gpuyard.hub.api.wire import Porch
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.hub.errors import CannotStart
from gpuyard.hub.options import Options
from gpuyard.protocol.link import MAX_MESSAGE_BYTES
from gpuyard.shared.guests import PATIENCE_S, Guests

GRACE_S = 3


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again at its end, before the store and the children are closed."""
        yield


def server_for(app: ASGIApp, options: Options, guests: Guests, tls: ssl.SSLContext | None, ws: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=cast(Any, partial(Porch, partial(Connection, guests), tls)),
        ws=ws,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        proxy_headers=bool(options.trusted_proxy),
        forwarded_allow_ips=list(options.trusted_proxy),
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=PATIENCE_S,
        timeout_graceful_shutdown=GRACE_S,
        backlog=4096,
    )
    config.load()
    return _Server(config)


def tls_of(options: Options, authority: OwnAuthority | None = None) -> ssl.SSLContext | None:
    if authority:
        return _tls(authority.certificate_file, authority.key_file)
    return _tls(options.tls_cert, options.tls_key)


def _tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if certificate is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise CannotStart(
            f"Cannot use {certificate}: --tls-cert and --tls-key must be a PEM certificate and its own key, "
            "with no passphrase."
        ) from error
    return context

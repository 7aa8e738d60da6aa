"""The parts of a running gateway."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from gpuyard.gateway.line import Line
from gpuyard.gateway.messages import Setup
from gpuyard.gateway.permits import Permits
from gpuyard.gateway.ports import Ports
from gpuyard.gateway.stalls import Stalls
from gpuyard.gateway.strangers import Stranger, as_stranger
from gpuyard.gateway.tunnels import Tunnels
from gpuyard.shared.guests import Guests

MAX_HEADER_BYTES = 64 * 1024  # one line of a head: Cookie holds those of every app on the host
MAX_ADDRESS_BYTES = 16 * 1024
MAX_HEADERS = 100

# The sender is told, and a traceback for each request that is no HTTP would let anyone fill the disk.
_log = logging.getLogger("gpuyard.gateway.http")
_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


class Gateway:
    """Each feature adds its routes to `main`, and to `answerers` what the hub can ask it."""

    def __init__(self, setup: Setup, hub: Line, closing: AsyncExitStack) -> None:
        self.setup = setup
        self.folder = Path(setup.folder)
        self.hub = hub
        self.closing = closing
        self.ports = Ports(setup)
        self.permits = Permits(hub)
        self.tunnels = Tunnels(hub)
        self.guests = Guests()
        self.stalls = Stalls()
        self.main = web.Application()
        self.answerers: dict[type, Callable[[Any], Awaitable[object]]] = {}
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH) if setup.tls_cert else None
        self.load_certificate()

    def load_certificate(self) -> None:
        if self.tls and self.setup.tls_cert:
            self.tls.load_cert_chain(self.setup.tls_cert, self.setup.tls_key)

    async def serve(self, app: web.Application, listener: socket.socket) -> int:
        """Until the gateway ends. The answer is the port."""
        app.middlewares.insert(0, as_stranger)
        runner = web.AppRunner(
            app,
            access_log=None,
            shutdown_timeout=0.1,
            handler_cancellation=True,
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
            max_line_size=MAX_ADDRESS_BYTES,
            max_headers=MAX_HEADERS,
            logger=_log,
        )
        await runner.setup()
        self.closing.push_async_callback(runner.cleanup)
        http = runner.server
        assert http
        server = await asyncio.get_running_loop().create_server(
            lambda: Stranger(self.guests, self.stalls, http()), sock=listener, ssl=self.tls, backlog=1024
        )
        self.closing.callback(server.close)
        return int(listener.getsockname()[1])

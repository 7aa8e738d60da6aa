"""The parts of a running gateway."""

import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from aiohttp import web

from gpuyard.gateway.line import Line
from gpuyard.gateway.messages import Setup
from gpuyard.gateway.permits import Permits
from gpuyard.gateway.ports import Ports
from gpuyard.gateway.tunnels import Tunnels

MAX_HEADER_BYTES = 64 * 1024  # one line of a head: Cookie holds those of every app on the host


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
        self.main = web.Application()
        self.answerers: dict[type, Callable[[Any], Awaitable[object]]] = {}
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH) if setup.tls_cert else None
        self.load_certificate()

    def load_certificate(self) -> None:
        if self.tls and self.setup.tls_cert:
            self.tls.load_cert_chain(self.setup.tls_cert, self.setup.tls_key)

    async def serve(self, app: web.Application, listener: socket.socket) -> int:
        """Until the gateway ends. The answer is the port."""
        runner = web.AppRunner(
            app,
            access_log=None,
            shutdown_timeout=0.1,
            handler_cancellation=True,
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
        )
        await runner.setup()
        self.closing.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener, ssl_context=self.tls).start()
        return int(listener.getsockname()[1])

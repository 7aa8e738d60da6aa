"""Keeps the gateway's process running, from the first time that it is needed."""

import asyncio
import logging
import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec

from gpuyard.gateway.line import Answerers, Line
from gpuyard.gateway.messages import Bridge, Carried, Job, MainPort, Setup
from gpuyard.hub.errors import Conflict
from gpuyard.hub.state import Hub

T = TypeVar("T")
START_TIMEOUT_S = 30

logger = logging.getLogger("gpuyard.hub")


class GatewayProcess:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._folder = hub.address.options.data / "gateway"
        self._needed = asyncio.Event()
        self._running = asyncio.Event()
        self._line: Line | None = None
        self._progress: dict[str, Callable[[int], None]] = {}

    async def port(self) -> int:
        """Its main port, once it is ready. Raises Conflict."""
        return await self._ask(MainPort(), int)

    async def ask(self, question: msgspec.Struct, shape: type[T]) -> T:
        """Raises Conflict."""
        await self.port()
        return await self._ask(question, shape)

    def tell(self, news: msgspec.Struct) -> None:
        if self._line:
            self._line.tell(news)

    async def bridge(self, source: Job, target: Job, shape: type[T], progress: Callable[[int], None]) -> T:
        """Join two servers' errands, and answer the result in the target's Done. `progress` gets the bytes so far."""
        bridge = Bridge(id=secrets.token_hex(8), source=source, target=target)
        self._progress[bridge.id] = progress
        try:
            return await self.ask(bridge, shape)
        finally:
            del self._progress[bridge.id]

    async def carried(self, news: Carried) -> None:
        if progress := self._progress.get(news.bridge_id):
            progress(news.total_bytes)

    async def run_once(self, answerers: Answerers) -> None:
        """Until it ends. After its first use it starts with the hub, as people then come straight to its ports."""
        if not self._folder.exists():
            await self._needed.wait()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        own_end, its_end = socket.socketpair()
        with own_end:
            with its_end:
                setup = msgspec.json.encode(self._setup(its_end.fileno()))
                child = await asyncio.create_subprocess_exec(
                    sys.executable, "-P", "-m", "gpuyard.gateway", setup, pass_fds=[its_end.fileno()]
                )
            try:
                self._line = await Line.over(own_end, Conflict)
                self._running.set()
                await self._line.run(answerers)
                logger.warning("The gateway has stopped, and is started again.")
            finally:
                self._running.clear()
                self._line = None
                with suppress(ProcessLookupError):
                    child.terminate()
                await child.wait()

    async def _ask(self, question: msgspec.Struct, shape: type[T]) -> T:
        self._needed.set()
        try:
            async with asyncio.timeout(START_TIMEOUT_S):
                while self._line is None:
                    await self._running.wait()
            return await self._line.ask(question, shape)
        except TimeoutError as error:
            raise Conflict("gateway-down", "The hub's gateway does not start; the hub's log says why.") from error

    def _setup(self, line_fd: int) -> Setup:
        options, authority = self._hub.address.options, self._hub.authority
        cert = authority.certificate_file if authority else options.tls_cert
        key = authority.key_file if authority else options.tls_key
        return Setup(
            line_fd=line_fd,
            folder=str(self._folder),
            host=options.host,
            first_port=options.gateway_ports[0],
            last_port=options.gateway_ports[1],
            tls_cert=str(cert) if cert else None,
            tls_key=str(key) if key else None,
        )

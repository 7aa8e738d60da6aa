"""Beneath TLS: where the bytes of thousands of agents are taken in for less than each would cost alone."""

import asyncio
import ssl
from collections.abc import Callable
from typing import Any, cast

import uvloop

from gpuyard.shared.guests import InFront
from gpuyard.shared.tuning import give_pages_back

GATHER_S_PER_INLET = 40e-6
GATHER_AT_MOST_S = 0.04
GATHERED_AT_MOST_BYTES = 16 * 1024  # of one connection
_SLICE_BYTES = 2048


class Porch(asyncio.Protocol):
    """Puts TLS on a connection as the loop itself would, which keeps the transport beneath it to itself."""

    def __init__(self, make: Callable[..., asyncio.Protocol], context: ssl.SSLContext | None, **options: Any) -> None:
        self._make, self._context, self._options = make, context, options

    def connection_made(self, wire: asyncio.BaseTransport) -> None:
        protocol = self._make(wire=wire, **self._options)
        if self._context:
            loop = asyncio.get_running_loop()
            protocol = cast(Any, uvloop.loop).SSLProtocol(loop, protocol, self._context, None, server_side=True)
            give_pages_back(cast(Any, protocol).get_buffer(0))  # 256 KiB, of which an agent uses a page or two
        wire.set_protocol(protocol)
        protocol.connection_made(wire)


class Inlets:
    """A report that wakes the hub finds the processor's caches cold, and costs more than one of a batch.

    So agents' bytes wait for each other: the more agents, the longer, and in a small fleet not at all.
    """

    def __init__(self) -> None:
        self.count = 0
        self._waiting: list[Inlet] = []

    def gather(self, inlet: "Inlet") -> bool:
        """False where it is not worth a wait."""
        if not self._waiting:
            if (wait_s := min(self.count * GATHER_S_PER_INLET, GATHER_AT_MOST_S)) < 0.002:
                return False
            asyncio.get_running_loop().call_later(wait_s, self._let_in)
        self._waiting.append(inlet)
        return True

    def _let_in(self) -> None:
        waiting, self._waiting = self._waiting, []
        for inlet in waiting:
            asyncio.get_running_loop().call_soon(inlet.let_in)  # apart, so that one's error stops no other


class Inlet(InFront):
    """In front of one agent's connection, TLS and all."""

    def __init__(self, inlets: Inlets, wire: asyncio.Transport) -> None:
        super().__init__(wire.get_protocol())
        self._inlets, self._gathered = inlets, b""
        self._has_tls = hasattr(self.inner, "get_buffer")
        inlets.count += 1
        wire.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        is_waiting, self._gathered = bool(self._gathered), self._gathered + data
        if len(self._gathered) > GATHERED_AT_MOST_BYTES or not (is_waiting or self._inlets.gather(self)):
            self.let_in()

    def let_in(self) -> None:
        data, self._gathered = self._gathered, b""
        if self._has_tls:
            # Its two buffers stay as large as the most that they were ever given at once.
            for start in range(0, len(data), _SLICE_BYTES):
                part = data[start : start + _SLICE_BYTES]
                self.inner.get_buffer(len(part))[: len(part)] = part
                self.inner.buffer_updated(len(part))
        elif data:
            self.inner.data_received(data)

    def eof_received(self) -> None:
        self.let_in()
        super().eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._inlets.count -= 1
        self._gathered = b""
        super().connection_lost(exc)

"""A simulated server's network cable."""

import asyncio
import errno
import os
from typing import Any

import aiohttp
from aiohttp.connector import Connection


class Cable:
    def __init__(self) -> None:
        self.is_cut = False
        self._transports: list[asyncio.Transport] = []  # the link's, and each tunnel's
        self._held_descriptors: list[int] = []

    def connector(self, **options: Any) -> aiohttp.TCPConnector:
        return _Connector(self, **options)

    def carry(self, transport: asyncio.Transport) -> None:
        self._transports = [each for each in self._transports if not each.is_closing()] + [transport]

    def cut(self) -> None:
        """A second descriptor keeps the connection open, so the hub gets no close frame, FIN or reset: only silence."""
        self.is_cut = True
        for transport in self._transports:
            if not transport.is_closing():
                self._held_descriptors.append(os.dup(transport.get_extra_info("socket").fileno()))
                transport.abort()

    def mend(self) -> None:
        self.is_cut = False
        while self._held_descriptors:
            os.close(self._held_descriptors.pop())


class _Connector(aiohttp.TCPConnector):
    def __init__(self, cable: Cable, **options: Any) -> None:
        super().__init__(**options)
        self._cable = cable

    async def connect(self, *args: Any, **options: Any) -> Connection:
        if self._cable.is_cut:
            raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH))
        connection = await super().connect(*args, **options)
        if connection.transport:
            self._cable.carry(connection.transport)
        return connection

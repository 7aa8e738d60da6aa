"""Connections to PostgreSQL that break, or go silent."""

import os
import socket
import threading
from contextlib import suppress
from typing import Any

from sqlalchemy import Engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

from gpuyard.hub.errors import DatabaseAway


class Sockets:
    """libpq waits for an answer for ever, as long as something acknowledges its packets."""

    def __init__(self) -> None:
        self._open: dict[Any, socket.socket] = {}
        self._mutex = threading.Lock()

    def watch(self, engine: Engine) -> Engine:
        """It then raises DatabaseAway where it has no connection."""
        event.listen(engine, "connect", self._opened, insert=True)
        event.listen(engine, "close", self._closing)
        event.listen(engine, "handle_error", _translate)
        return engine

    def cut(self, driver: object | None = None) -> None:
        """That one, or all. Whoever waits on it gets an error."""
        with self._mutex:
            for each, own in self._open.items():
                if driver is None or driver is each:
                    with suppress(OSError):
                        own.shutdown(socket.SHUT_RDWR)

    def _opened(self, driver: Any, _record: object) -> None:
        with self._mutex:  # a copy, since libpq closes its own when it likes, and the number is then used again
            self._open[driver] = socket.socket(fileno=os.dup(driver.fileno()))

    def _closing(self, driver: Any, _record: object) -> None:
        with self._mutex:
            if own := self._open.pop(driver, None):
                own.close()


def _translate(context: ExceptionContext) -> DatabaseAway | None:
    # psycopg can see the socket close before libpq does. No SQLSTATE means that the error is not the server's.
    if isinstance(error := context.sqlalchemy_exception, OperationalError) and not getattr(
        error.orig, "sqlstate", None
    ):
        context.is_disconnect = True
    is_broken = context.is_disconnect or context.connection is None
    return DatabaseAway() if is_broken and context.sqlalchemy_exception else None

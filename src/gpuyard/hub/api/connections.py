"""One connection to the hub. uvicorn's own takes a head of any size, and waits for it for ever."""

import asyncio
import logging
from http import HTTPStatus
from typing import Any, cast

import msgspec
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from websockets.frames import Close, CloseCode, Frame, Opcode

from gpuyard.hub.state import Hub
from gpuyard.shared.guests import CROWDED, Guest, Guests, InFront

MAX_HEAD_BYTES = 64 * 1024  # a browser also sends the cookies of every notebook on this host
MAX_HEADERS = 100
MAX_PIPELINED = 16
BODY_PATIENCE_S = 300
MAX_STRANGE_MESSAGE_BYTES = 128 * 1024  # on a WebSocket that is no agent's
_PONG_BYTES = 10
_LINGER_S = 5  # a close at once would reset the connection, and the refusal would be lost with it
_WRITE_BUFFER_BYTES = 64 * 1024
_LONG_HEAD = f"A request's address and headers can have {MAX_HEAD_BYTES // 1024} KiB together, in {MAX_HEADERS} lines."

_quiet = logging.getLogger("uvicorn.error.http")
_quiet.setLevel(logging.ERROR)  # a warning for each request that is no HTTP would let anyone fill the disk


def guests_of(_hub: Hub) -> Guests:
    return Guests()


def guest_of(scope: Scope) -> Guest:
    return cast(Guest, scope["state"]["guest"])


def meter_of(scope: Scope) -> "Meter":
    return cast(Meter, scope["state"]["meter"])


class _Stop(Exception):
    """Ends the parsing of what has arrived."""


class Connection(HttpToolsProtocol):
    def __init__(self, guests: Guests, *, wire: asyncio.Transport, app_state: dict[str, Any], **others: Any) -> None:
        super().__init__(app_state={**app_state, "wire": wire}, **others)
        self.logger = _quiet
        self._guests = guests
        self._request_bytes = 0
        self._unparsed_bytes = 0  # of a head, or of what a chunked body has besides its data
        self._in_head = self._in_body = self._is_refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)
        self.guest = self.app_state["guest"] = Guest(self._guests, transport, self._tell_why)
        self.guest.expect(self._guests.patience_s, self._too_late)

    def connection_lost(self, exc: Exception | None) -> None:
        self.guest.leave()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        self._unparsed_bytes += len(data)
        if not (self._in_body and self.cycle.response_complete):  # then it is thrown away
            self._request_bytes += len(data)
            self.guest.hold(self._request_bytes)
        if self._is_refused:  # it was crowded out just now
            return
        super().data_received(data)
        if self._unparsed_bytes > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
            self._refuse(431, "head-too-large", _LONG_HEAD)

    def on_message_begin(self) -> None:
        self._in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        size_bytes = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
        if size_bytes > MAX_HEAD_BYTES or len(self.headers) > MAX_HEADERS:
            self._refuse(431, "head-too-large", _LONG_HEAD)
        elif len(self.pipeline) >= MAX_PIPELINED:
            self._is_refused = True
            self.guest.cut()
        if self._is_refused:
            raise _Stop
        super().on_headers_complete()
        self._unparsed_bytes, self._in_head, self._in_body = 0, False, True
        self.guest.expect(BODY_PATIENCE_S, self._too_late)

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._unparsed_bytes, self._in_body = 0, False
        super().on_message_complete()
        self._wait_if_idle()

    def on_response_complete(self) -> None:
        self._request_bytes = 0
        self.guest.hold(0)
        super().on_response_complete()
        if not self._is_refused:
            self._wait_if_idle()

    def handle_websocket_upgrade(self) -> None:
        meter = self.app_state["meter"] = Meter(self.transport, self.guest)
        super().handle_websocket_upgrade()
        meter.step_in()
        del self.parser  # it refers to this, which hears of no end now, and both would wait for a collection
        self.guest.expect(self._guests.patience_s, self.guest.cut)

    def shutdown(self) -> None:
        super().shutdown()
        if self.transport.is_closing():
            self.app_state["wire"].close()  # TLS would wait for the client's farewell, and an idle one says none

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, "bad-request", "The request is not valid HTTP.")

    def _wait_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.guest.expect(self._guests.patience_s, self._too_late)
        elif not self._in_body:
            self.guest.stop_expecting()

    def _tell_why(self) -> None:
        if self._in_body or self.cycle is None or self.cycle.response_complete:  # a whole request may yet succeed
            self._refuse(503, "too-many-connections", CROWDED)

    def _too_late(self) -> None:
        if self._in_head or (self._in_body and not self.cycle.response_started):
            self._refuse(408, "too-slow", "The request did not arrive in time; send it again.")
        else:
            self.transport.close()

    def _refuse(self, status: int, code: str, detail: str) -> None:
        if self._is_refused or self.transport.is_closing():
            return
        self._is_refused, self.headers, cycle = True, [], self.cycle
        if cycle and not cycle.response_complete:
            cycle.disconnected = True
            cycle.message_event.set()
        if cycle and cycle.response_started and (self._in_body or not cycle.response_complete):
            self.transport.close()  # it has had its answer, or a part of it
            return
        title = HTTPStatus(status).phrase
        body = msgspec.json.encode({"title": title, "status": status, "code": code, "detail": detail})
        head = f"HTTP/1.1 {status} {title}\r\ncontent-type: application/problem+json\r\nconnection: close\r\n"
        self.transport.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        self.guest.expect(_LINGER_S, self.transport.close)


class Meter(InFront):
    """Before a WebSocket, since uvicorn has one size of message for all: that of an agent's."""

    def __init__(self, transport: asyncio.Transport, guest: Guest) -> None:
        super().__init__(None)
        self._transport, self._guest = transport, guest
        self._unheard_bytes = 0
        guest.tell_why = lambda: self._close(CloseCode.TRY_AGAIN_LATER, CROWDED)

    def data_received(self, data: bytes) -> None:
        if self._unheard_bytes > MAX_STRANGE_MESSAGE_BYTES:
            return
        self._unheard_bytes += max(0, len(data) - _PONG_BYTES)  # or a quiet tab's would add up
        if self._unheard_bytes <= MAX_STRANGE_MESSAGE_BYTES:
            self._guest.hold(self._unheard_bytes)
            self.inner.data_received(data)
        elif self.inner.handshake_complete:
            self._close(CloseCode.MESSAGE_TOO_BIG, f"A message can have {MAX_STRANGE_MESSAGE_BYTES // 1024} KiB.")
            self._guest.expect(_LINGER_S, self._guest.cut)
        else:
            self._guest.cut()

    def _close(self, code: CloseCode, why: str) -> None:
        if self.inner and self.inner.handshake_complete:
            self._transport.write(Frame(Opcode.CLOSE, Close(code, why).serialize()).serialize(mask=False))

    def connection_lost(self, exc: Exception | None) -> None:
        self._guest.leave()
        super().connection_lost(exc)
        self.inner = None

    def step_in(self) -> None:
        self.inner = self._transport.get_protocol()
        self._transport.set_protocol(self)

    def heard(self) -> None:
        if self._unheard_bytes <= MAX_STRANGE_MESSAGE_BYTES:
            self._unheard_bytes = 0
            self._guest.hold(0)

    def step_aside(self) -> bool:
        """False where the connection is ending."""
        if self._unheard_bytes > MAX_STRANGE_MESSAGE_BYTES or self.inner is None or self._transport.is_closing():
            return False
        self._guest.leave()
        self._transport.set_protocol(self.inner)
        self.inner = None
        return True

"""What the WebSocket routes share."""

import asyncio
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from starlette.websockets import WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

from gpuyard.hub.api.call import hub_of
from gpuyard.hub.api.connections import meter_of
from gpuyard.hub.api.wire import Inlet, Inlets
from gpuyard.hub.state import Hub

_PAUSE_S = 0.005
_QUEUED_AT_MOST_BYTES = 64 * 1024
_QUEUED_MESSAGE_BYTES = 256  # besides its text


class LeanSocket(WebSocketsSansIOProtocol):
    """uvicorn's own holds on to the last frame of each connection."""

    _queued_bytes = 0
    take_at_once: Callable[[bytes], bool] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.app_state["socket"] = weakref.ref(self)

    def send_receive_event_to_app(self) -> None:
        if self.take_at_once and len(self.frames) == 1 and self.queue.empty() and self.take_at_once(self.frames[0]):
            self.frames.clear()
        else:
            self._queue_message()

    def _queue_message(self) -> None:
        """And it stops reading after each message, which leaves the rest of a burst to swell the buffers of TLS."""
        before_bytes = 0 if self.queue.empty() else self._queued_bytes
        self._queued_bytes = before_bytes + sum(map(len, self.frames)) + _QUEUED_MESSAGE_BYTES
        if self.read_paused or self._queued_bytes > _QUEUED_AT_MOST_BYTES:
            super().send_receive_event_to_app()
        else:
            self.read_paused = True  # so that it sees no need to pause
            super().send_receive_event_to_app()
            self.read_paused = False

    def handle_text(self, event: Frame) -> None:
        super().handle_text(event)
        event.data = b""

    def start_keepalive(self) -> None:
        """And to the handshake, which has ended by now."""
        super().start_keepalive()
        self.request.headers.clear()
        self.response.headers.clear()


async def next_message(socket: WebSocket) -> str | bytes:
    """From a text frame or a binary one."""
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    return message.get("text") or message.get("bytes") or ""


async def next_small_message(socket: WebSocket) -> str | bytes:
    """From someone who is no agent, and whose messages must not come so fast that they take the whole hub."""
    await asyncio.sleep(_PAUSE_S)
    message = await next_message(socket)
    meter_of(socket.scope).heard()
    return message


def trust(socket: WebSocket) -> None:
    """It is an agent's, so it can stay, and its messages can be large."""
    if meter_of(socket.scope).step_aside():
        Inlet(hub_of(socket).service(_inlets), socket.scope["state"]["wire"])


@contextmanager
def shortcut(socket: WebSocket, take: Callable[[bytes], bool]) -> Iterator[None]:
    """`take` sees each message that has none waiting before it. One that it answers True to is not received."""
    protocol = socket.scope["state"]["socket"]()
    protocol.take_at_once = take
    try:
        yield
    finally:
        protocol.take_at_once = None


def _inlets(_hub: Hub) -> Inlets:
    return Inlets()

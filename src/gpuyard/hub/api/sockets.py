"""What the WebSocket routes share."""

import asyncio

from starlette.websockets import WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

from gpuyard.hub.api.connections import meter_of

_PAUSE_S = 0.005


class LeanSocket(WebSocketsSansIOProtocol):
    """uvicorn's own holds on to the last frame of each connection."""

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
    meter_of(socket.scope).step_aside()

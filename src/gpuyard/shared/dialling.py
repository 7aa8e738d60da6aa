"""Opening a WebSocket with aiohttp."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aiohttp import ClientSession, ClientWebSocketResponse


async def open_socket(session: "ClientSession", url: str, **options: Any) -> "ClientWebSocketResponse[Any]":
    """aiohttp only asserts that the connection has outlived its handshake."""
    from aiohttp import ServerDisconnectedError

    try:
        socket: ClientWebSocketResponse[Any] = await session.ws_connect(url, **options)
    except AssertionError as error:
        raise ServerDisconnectedError from error
    return socket

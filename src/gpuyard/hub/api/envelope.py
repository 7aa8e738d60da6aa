"""What surrounds every HTTP exchange: its limits, and the headers that protect the answer."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gpuyard.hub.api.allowances import Stay
from gpuyard.hub.api.bodies import Arrival
from gpuyard.hub.api.connections import guest_of

_SLICE_BYTES = 64 * 1024
_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}
# Ant Design writes its styles at run time, hence the inline styles.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; connect-src 'self' {gateway}"
)


def _gateway_sources(scope: Scope) -> str:
    """Any port of the gateway's host, as it has none until it is first used."""
    url = scope["hub"].address.options.gateway_url
    host = re.match(r"[\w.-]+", url.partition("//")[2] if url else Headers(scope=scope).get("Host", ""), re.ASCII)
    # A policy cannot name an IPv6 address.
    return " ".join(f"{scheme}://{host[0] if host else '*'}:*" for scheme in ("http", "https", "ws", "wss"))


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Content-Security-Policy"] = _POLICY.format(gateway=_gateway_sources(scope))
                lasting = scope["path"].startswith("/assets/") and message["status"] == 200  # named by their content
                headers["Cache-Control"] = "max-age=31536000, immutable" if lasting else "no-store"
            elif len(body := message.get("body", b"")) > _SLICE_BYTES:
                # Written whole, it would lie in the socket's buffer, where nothing counts it, until it is read.
                if not scope["path"].startswith("/assets/"):  # one copy serves all
                    guest_of(scope).hold(len(body))
                for start in range(0, len(body), _SLICE_BYTES):
                    await send({**message, "body": body[start : start + _SLICE_BYTES], "more_body": True})
                message = {**message, "body": b""}
            await send(message)

        with Stay(scope) as stay:
            arrival = Arrival(scope, receive, stay)
            scope["state"].update(stay=stay, arrival=arrival)
            try:
                await self._app(scope, arrival.receive, send_protected)
            finally:
                del scope["state"]["arrival"]  # it refers to the scope, so both would wait for a collection

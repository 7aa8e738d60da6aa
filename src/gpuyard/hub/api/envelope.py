"""What surrounds every HTTP exchange: a limit on the request's body, and the headers that protect the answer."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gpuyard.hub.api.problems import MAX_BODY_BYTES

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
            await send(message)

        received, state = 0, scope.setdefault("state", {})

        async def receive_limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            # The framework's own limit would answer in plain text.
            if received > state.get("max_body_bytes", MAX_BODY_BYTES):
                raise HTTPException(413)
            return message

        return await self._app(scope, receive_limited, send_protected)

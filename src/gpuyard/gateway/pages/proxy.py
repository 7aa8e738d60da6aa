"""Passes a request to its container, and the answer back. Nothing is held whole."""

import aiohttp
from aiohttp import web
from yarl import URL

from gpuyard.gateway.pages import headers, websockets
from gpuyard.gateway.pages.upstream import TunnelConnector
from gpuyard.gateway.pages.visits import Visit
from gpuyard.gateway.state import MAX_HEADER_BYTES, Gateway
from gpuyard.protocol.tunnel import CHUNK_BYTES, TunnelError


class Proxy:
    def __init__(self, gateway: Gateway, scheme: str) -> None:
        self._gateway, self._scheme = gateway, scheme
        self._session = aiohttp.ClientSession(
            connector=TunnelConnector(gateway),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),  # a stream of events may be silent for hours
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            read_bufsize=CHUNK_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        gateway.closing.push_async_callback(self._session.close)

    async def forward(self, request: web.Request, visit: Visit, rest: str) -> web.StreamResponse:
        """`rest` is the path and query after the base path, with a leading slash. Raises TunnelError."""
        page = visit.page
        target = request.raw_path if page.keep_prefix else rest
        sent = headers.inwards(request, visit, self._scheme)
        if request.method == "GET" and request.headers.get("Upgrade", "").lower() == "websocket":
            return await websockets.join(self._gateway, request, page, target, sent)
        try:
            answer = await self._session.request(
                request.method,
                URL(f"http://{page.workload_id}:{page.port}{target}", encoded=True),
                headers=sent,
                data=request.content if request.body_exists else None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, ValueError) as error:
            raise TunnelError("not-http", f"The program on port {page.port} gave no answer in plain HTTP.") from error
        async with answer:
            kept = headers.outwards(answer.headers, visit, f"{self._scheme}://{request.host}")
            return await _stream(request, web.StreamResponse(status=answer.status, headers=kept), answer)


async def _stream(
    request: web.Request, response: web.StreamResponse, answer: aiohttp.ClientResponse
) -> web.StreamResponse:
    whole = False
    try:
        if answer.status >= 200:  # a 101 that nobody asked for would make a proxy in front pass raw bytes
            await response.prepare(request)
            async for data in answer.content.iter_any():
                await response.write(data)
            await response.write_eof()
            whole = True
    except (aiohttp.ClientError, OSError, ValueError):
        pass
    finally:
        if not whole and request.transport:
            request.transport.abort()  # or half a download would pass for all of it
    return response

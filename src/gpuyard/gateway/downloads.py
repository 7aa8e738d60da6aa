"""A browser's own download of a file, or of a folder as a tar.

Its link outlives its ticket, so that the browser can come back for the rest after a cut.
"""

import asyncio
import posixpath
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from aiohttp import web

from gpuyard.gateway.archive import tar_of
from gpuyard.gateway.messages import DOWNLOADS_PATH, Download
from gpuyard.gateway.permits import Permit
from gpuyard.gateway.state import Gateway
from gpuyard.gateway.strangers import trust
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.session import Session, TunnelSession
from gpuyard.protocol.tunnel import TunnelError

KEPT_AFTER_A_CUT_S = 3600
KEPT_AFTER_THE_END_S = 30
_WINDOW = 4  # chunks. A stalled download keeps them all, and a server is nearer to the hub than a browser is
# The content is a user's, and must never run as a page of the gateway's origin.
INERT = {
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-store",
    "Referrer-Policy": "no-referrer",
}


@dataclass
class _Link:
    permit: Permit[Download]
    readers: int = 0
    expiry: asyncio.TimerHandle | None = None


class _Downloads:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._links: dict[str, _Link] = {}

    async def take(self, request: web.Request) -> web.StreamResponse:
        ticket, answer = request.match_info["ticket"], web.StreamResponse(headers=INERT)
        try:
            if ticket not in self._links:
                self._links[ticket] = _Link(await self._gateway.permits.redeem(ticket, Download))
            await self._serve(ticket, request, answer)
        except (TunnelError, OSError) as error:
            if not answer.prepared:
                if isinstance(error, OSError):
                    return web.Response(status=404, text=f"It cannot be read: {error.strerror}.\n", headers=INERT)
                return web.Response(status=403 if error.code == "bad-ticket" else 503, text=f"{error}\n", headers=INERT)
            if request.transport:
                request.transport.abort()  # an orderly end would pass for the whole of it
        return answer

    async def _serve(self, ticket: str, request: web.Request, answer: web.StreamResponse) -> None:
        link, was_cut = self._links[ticket], True
        link.readers += 1
        if link.expiry:
            link.expiry.cancel()
        try:
            if link.permit.revoked.done():
                raise TunnelError("bad-ticket", str(link.permit.revoked.result()))
            trust(request, link.permit.user_id)
            await link.permit.run(self._send(link.permit.purpose, request, answer))
            was_cut = False
        except (FileNotFoundError, PermissionError):  # each kept link counts among its user's connections
            was_cut = False
            raise
        finally:
            link.readers -= 1
            if not link.readers:
                loop, kept_s = asyncio.get_running_loop(), KEPT_AFTER_A_CUT_S if was_cut else KEPT_AFTER_THE_END_S
                link.expiry = loop.call_later(kept_s, lambda: self._links.pop(ticket).permit.release())

    async def _send(self, download: Download, request: web.Request, answer: web.StreamResponse) -> None:
        async with self._gateway.tunnels.open(download.job) as tunnel, TunnelSession(tunnel, window=_WINDOW) as session:
            path = download.path or b"."
            name, facts = posixpath.basename(path.rstrip(b"/")), await session.facts(frames.Stat(path))
            name = b"files" if name in (b"", b".", b"..") else name
            if facts.is_folder:
                name, content = name + b".tar", tar_of(session, path, name, facts)
            else:
                content = await _part_of_file(session, path, request, answer)
            offer_as(answer, name.decode(errors="replace"), "application/octet-stream")
            await answer.prepare(request)
            async for chunk in content:
                await answer.write(chunk)
            await answer.write_eof()


def offer_as(answer: web.StreamResponse, name: str, content_type: str) -> None:
    answer.content_type = content_type
    answer.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name, safe='')}"


async def _part_of_file(
    session: Session, path: bytes, request: web.Request, answer: web.StreamResponse
) -> AsyncIterator[bytes]:
    facts = await session.facts(frames.Open(handle := session.new_handle(), path))
    start, end = 0, facts.size_bytes
    version = f'"{facts.size_bytes:x}-{facts.modified_ns:x}"'
    answer.headers.update({"ETag": version, "Accept-Ranges": "bytes"})
    if request.headers.get("If-Range", version) == version and "Range" in request.headers:
        with suppress(ValueError):  # a range that cannot be read is ignored
            start, end, _ = request.http_range.indices(facts.size_bytes)
            answer.set_status(206 if start < end else 416)
            part = f"{start}-{end - 1}" if start < end else "*"
            answer.headers["Content-Range"] = f"bytes {part}/{facts.size_bytes}"
    answer.content_length = max(0, end - start)
    return session.chunks(handle, start, end)


async def add_to(gateway: Gateway) -> None:
    gateway.main.router.add_get(f"{DOWNLOADS_PATH}/{{ticket}}", _Downloads(gateway).take, allow_head=False)

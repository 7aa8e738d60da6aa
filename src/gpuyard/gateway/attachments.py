"""A download that is made from the hub's own disk while it is sent, for whoever has its ticket."""

import asyncio
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from aiohttp import web

from gpuyard.gateway.downloads import INERT, offer_as
from gpuyard.gateway.state import Gateway
from gpuyard.gateway.strangers import trust
from gpuyard.protocol.tunnel import TunnelError

Purpose = TypeVar("Purpose")


class Attachment(NamedTuple):
    name: str
    content_type: str
    chunks: Iterator[bytes]  # it may block
    about_bytes: int | None = None  # for a progress bar; the exact length is known only at the end


async def send_attachment(
    gateway: Gateway, request: web.Request, purpose: type[Purpose], make: Callable[[Purpose], Attachment]
) -> web.StreamResponse:
    answer = web.StreamResponse(headers=INERT)
    try:
        with await gateway.permits.redeem(request.match_info["ticket"], purpose) as permit:
            trust(request, permit.user_id)
            await permit.run(_send(make(permit.purpose), request, answer))
    except (TunnelError, OSError) as error:
        if not answer.prepared:
            return web.Response(status=403, text=f"{error}\n", headers=INERT)
        if request.transport:
            request.transport.abort()  # an orderly end would pass for the whole of it
    return answer


async def _send(attachment: Attachment, request: web.Request, answer: web.StreamResponse) -> None:
    offer_as(answer, attachment.name, attachment.content_type)
    if attachment.about_bytes is not None:
        answer.headers["X-Estimated-Bytes"] = str(attachment.about_bytes)
    await answer.prepare(request)
    while (chunk := await asyncio.to_thread(next, attachment.chunks, None)) is not None:
        if chunk:
            await answer.write(chunk)
    await answer.write_eof()

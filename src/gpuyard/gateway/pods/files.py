"""Joins a tunnel to the files of a pod."""

import asyncio
from functools import reduce
from operator import or_
from typing import Any
from weakref import WeakValueDictionary

import msgspec

from gpuyard.gateway.pods.disk import File, Outcome, PodDisk
from gpuyard.gateway.pods.programs import Container
from gpuyard.gateway.pods.shell import shell_in
from gpuyard.protocol.files import frames
from gpuyard.protocol.tunnel import Ready, Tunnel, TunnelError
from gpuyard.shared.race import race

_AHEAD = 4  # reads and writes on their way at once
_REQUEST: msgspec.json.Decoder[Any] = msgspec.json.Decoder(reduce(or_, frames.Request.__subclasses__()))


class _Drafts(dict[int, File]):
    """A plain dict cannot be held weakly."""


_DRAFTS: WeakValueDictionary[str, _Drafts] = WeakValueDictionary()  # by pod


async def serve_files(_: object, tunnel: Tunnel, container: Container) -> None:
    outcomes: asyncio.Queue[Outcome | OSError] = asyncio.Queue(_AHEAD)

    async def inwards() -> None:
        async for frame in tunnel.chunks():
            head, data = frames.unpack(frame)
            try:
                request = _REQUEST.decode(head)
            except msgspec.DecodeError as error:
                raise TunnelError("bad-frame", f"A request about a file cannot be read: {error}.") from error
            try:
                if isinstance(request, frames.Read | frames.Write):
                    await outcomes.put(await disk.begin(request, data))
                else:
                    await outcomes.join()
                    await tunnel.send(frames.pack(await disk.carry_out(request)))
            except OSError as error:
                await outcomes.put(error)

    async def outwards() -> None:
        while True:
            try:
                if isinstance(outcome := await outcomes.get(), OSError):
                    raise outcome
                frame = frames.pack(*await outcome())
            except OSError as error:
                frame = frames.pack(frames.Reply.of_error(error))
            await tunnel.send(frame)
            outcomes.task_done()

    async with shell_in(container) as shell:
        disk = PodDisk(shell, _DRAFTS.setdefault(container.pods.path(container.pod_name), _Drafts()))
        try:
            await tunnel.tell(Ready())
            await race(inwards(), outwards(), shell.until_gone())
        finally:
            disk.close()

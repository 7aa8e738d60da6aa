"""A hand-out, from the teacher to the hub's disk."""

import time
from collections.abc import AsyncIterator
from pathlib import PurePosixPath

from gpuyard.gateway.classes.bundles import writing
from gpuyard.gateway.classes.messages import HandoutArrived, HandoutUpload
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.handouts import MAX_HANDOUT_BYTES, MAX_HANDOUT_FILES, TOO_LARGE, HandoutFile, complaint_about
from gpuyard.protocol.tunnel import Done, EndOfData, Ready, Tunnel, TunnelError


async def upload(gateway: Gateway, handout: HandoutUpload, client: Tunnel) -> None:
    files: set[PurePosixPath] = set()
    folders: set[PurePosixPath] = set()
    async with writing(handout.bundle) as bundle:
        await client.tell(Ready())
        while isinstance(note := await client.receive(HandoutFile | EndOfData), HandoutFile):
            path = PurePosixPath(note.path)
            if complaint := complaint_about(note.path):
                raise _refused(f"{note.path[:200]!r} {complaint}")
            if path in files or path in folders or not files.isdisjoint(path.parents):
                raise _refused(f"{note.path!r} clashes with another of its names")
            if len(files) >= MAX_HANDOUT_FILES or bundle.size_bytes + note.size_bytes > MAX_HANDOUT_BYTES:
                raise _refused(TOO_LARGE)
            files.add(path)
            folders.update(path.parents)
            await bundle.add(note.path.encode(), _data(client, note), note.executable, int(time.time()))
        if isinstance(note, bytes):
            raise _refused("A file is larger than was announced")
        if not files:
            raise _refused("There is no file in it")
    arrived = HandoutArrived(upload=handout, file_count=len(files), size_bytes=bundle.size_bytes)
    await gateway.hub.ask(arrived, type(None))
    await client.tell(Done())


async def _data(client: Tunnel, file: HandoutFile) -> AsyncIterator[bytes]:
    left_bytes = file.size_bytes
    while left_bytes:
        if not isinstance(chunk := await client.receive(HandoutFile | EndOfData), bytes) or len(chunk) > left_bytes:
            raise _refused(f"{file.path!r} does not have the size that was announced")
        left_bytes -= len(chunk)
        yield chunk


def _refused(why: str) -> TunnelError:
    return TunnelError("bad-handout", f"{why}; nothing was handed out.")

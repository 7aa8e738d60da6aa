"""Outputs: from a server to the hub's disk, and from there to whoever has a ticket."""

import asyncio
import posixpath
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
from aiohttp import web

from gpuyard.gateway.archive import END, header, padding
from gpuyard.gateway.attachments import Attachment, send_attachment
from gpuyard.gateway.disk import draft_of, require_room, settle, storing, write_on
from gpuyard.gateway.messages import job
from gpuyard.gateway.results.messages import CONTENTS, INDEX, Index, OutputsDownload, TakenOutputs, TakeOutputs
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.results import MAX_OUTPUT_FILES, NOT_IN_A_PATH, OutputFile, OutputsEnd, SendOutputs
from gpuyard.protocol.tunnel import CHUNK_BYTES, Tunnel, TunnelError
from gpuyard.shared.files import write_whole


async def take(gateway: Gateway, order: TakeOutputs) -> TakenOutputs:
    folder, errand = Path(order.folder), SendOutputs(workload_id=order.workload_id, limit_bytes=order.limit_bytes)
    with storing(), draft_of(folder / CONTENTS) as draft:
        require_room(folder, order.expected_bytes)
        async with gateway.tunnels.open(job(order.server_id, errand)) as tunnel:
            with draft.open("xb") as contents:
                index, end = await _receive(tunnel, contents, order.limit_bytes)
        (folder / INDEX).unlink(missing_ok=True)  # an earlier one must never describe the new contents
        await asyncio.to_thread(settle, draft, folder / CONTENTS)
        await asyncio.to_thread(write_whole, folder / INDEX, msgspec.json.encode(index))
    return TakenOutputs(sum(file.size_bytes for file in index), end)


async def _receive(tunnel: Tunnel, contents: BinaryIO, limit_bytes: int) -> tuple[Index, OutputsEnd]:
    index: Index = []
    nonsense = TunnelError("bad-frame", "What the server sent of the outputs makes no sense; tell an admin.")
    while isinstance(note := await tunnel.receive(OutputFile | OutputsEnd), OutputFile):
        index.append(note)
        end = contents.tell() + note.size_bytes
        plain = not NOT_IN_A_PATH.search(note.path) and not {"", ".", ".."}.intersection(note.path.split("/"))
        if not plain or end > limit_bytes or len(index) > MAX_OUTPUT_FILES:
            raise nonsense
        while contents.tell() < end:
            if not isinstance(data := await tunnel.receive(), bytes) or contents.tell() + len(data) > end:
                raise nonsense
            await asyncio.to_thread(write_on, contents, data, end)
    if not isinstance(note, OutputsEnd):
        raise nonsense
    return index, note


async def download(gateway: Gateway, request: web.Request) -> web.StreamResponse:
    return await send_attachment(gateway, request, OutputsDownload, _attachment)


def _attachment(wanted: OutputsDownload) -> Attachment:
    name = posixpath.basename(wanted.path) if wanted.path else f"{wanted.name}.tar"
    return Attachment(name, "application/octet-stream", _chunks(wanted), wanted.about_bytes)


def _chunks(wanted: OutputsDownload) -> Iterator[bytes]:
    if table := (wanted.table or "").encode():
        yield header(f"{wanted.name}.csv".encode(), 0o644, time.time_ns(), len(table)) + table + padding(len(table))
    for folder, prefix in wanted.folders:
        index: Index = []
        with suppress(FileNotFoundError):
            index = msgspec.json.decode(Path(folder, INDEX).read_bytes(), type=Index)
        if not index:
            continue
        with Path(folder, CONTENTS).open("rb") as contents:
            for file in index:
                if wanted.path is None:
                    yield header((prefix + file.path).encode(), file.mode, file.modified_s * 10**9, file.size_bytes)
                    yield from _next_bytes(contents, file.size_bytes)
                    yield padding(file.size_bytes)
                elif prefix + file.path == wanted.path:
                    yield from _next_bytes(contents, file.size_bytes)
                    return
                else:
                    contents.seek(file.size_bytes, 1)
    if wanted.path is not None:
        raise FileNotFoundError
    yield END


def _next_bytes(contents: BinaryIO, size_bytes: int) -> Iterator[bytes]:
    while size_bytes:
        if not (data := contents.read(min(4 * CHUNK_BYTES, size_bytes))):
            raise OSError("It is cut short")
        size_bytes -= len(data)
        yield data

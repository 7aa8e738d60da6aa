"""Files on the hub's disk. They lie end to end, so no name that someone chose is ever a path here."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from gpuyard.gateway.disk import draft_of, require_room, settle, storing
from gpuyard.protocol.tunnel import CHUNK_BYTES, TunnelError
from gpuyard.shared.files import write_whole

_CONTENTS, _INDEX = "contents", "index.json"


class Item(Struct, frozen=True, kw_only=True):
    path: bytes
    offset: int
    size_bytes: int
    crc32: int
    executable: bool
    modified_s: int


class Index(Struct):
    files: list[Item] = []
    left_out: list[tuple[bytes, str]] = []  # each path, and why


class Writer:
    def __init__(self, folder: Path, contents: BinaryIO) -> None:
        self._folder, self._contents = folder, contents
        self.index = Index()
        self.size_bytes = 0

    async def add(self, path: bytes, chunks: AsyncIterator[bytes], executable: bool, modified_s: int) -> None:
        """If `chunks` fails, nothing of the file is kept."""
        start, crc32 = self._contents.seek(self.size_bytes), 0
        async for chunk in chunks:
            crc32 = zlib.crc32(chunk, crc32)
            await asyncio.to_thread(self._write, chunk)
        self.size_bytes = self._contents.tell()
        self.index.files.append(
            Item(
                path=path,
                offset=start,
                size_bytes=self.size_bytes - start,
                crc32=crc32,
                executable=executable,
                modified_s=modified_s,
            )
        )

    def _write(self, chunk: bytes) -> None:
        with storing():
            require_room(self._folder, len(chunk))
            self._contents.write(chunk)


@asynccontextmanager
async def writing(bundle: str) -> AsyncIterator[Writer]:
    folder = Path(bundle)
    with storing(), draft_of(folder / _CONTENTS) as draft:
        require_room(folder, 0)
        with draft.open("xb") as contents:
            yield (writer := Writer(folder, contents))
            contents.truncate(writer.size_bytes)
        await asyncio.to_thread(settle, draft, folder / _CONTENTS)
        await asyncio.to_thread(write_whole, folder / _INDEX, msgspec.json.encode(writer.index))


def index_of(bundle: str) -> Index:
    try:
        return msgspec.json.decode(Path(bundle, _INDEX).read_bytes(), type=Index)
    except OSError as error:
        raise _lost() from error


def content_of(bundle: str, item: Item) -> Iterator[bytes]:
    try:
        with Path(bundle, _CONTENTS).open("rb") as contents:
            contents.seek(item.offset)
            for done_bytes in range(0, item.size_bytes, CHUNK_BYTES):
                if (
                    len(chunk := contents.read(size_bytes := min(CHUNK_BYTES, item.size_bytes - done_bytes)))
                    < size_bytes
                ):
                    raise _lost()
                yield chunk
    except OSError as error:
        raise _lost() from error


def _lost() -> TunnelError:
    return TunnelError("files-lost", "The hub's copy of the files is gone from its disk.")

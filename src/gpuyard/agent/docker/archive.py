"""Takes every name out of an image archive. `docker load` would apply them, over whichever images have them now."""

import asyncio
import io
import json
import re
import tarfile
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpuyard.agent.edges import EngineRefused
from gpuyard.protocol.tunnel import CHUNK_BYTES

END = bytes(2 * tarfile.BLOCKSIZE)
_MAX_INDEX_BYTES = 1024 * 1024
_CONTENT = re.compile(r"[0-9a-f]{64}(?:\.json|/layer\.tar)|blobs/sha256/[0-9a-f]{64}|oci-layout")
_LAYER = re.compile(r"[0-9a-f]{64}/layer\.tar")


class _Source(io.RawIOBase):
    """The chunks, as a file for another thread."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self._loop = asyncio.get_running_loop()
        self._rest = memoryview(b"")
        self._asked: Any = None

    def readinto(self, buffer: Any) -> int:
        if not self._rest and not self.closed:
            self._asked = asyncio.run_coroutine_threadsafe(self._next(), self._loop)
            self._rest = memoryview(self._asked.result())
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count

    def close(self) -> None:
        super().close()
        if self._asked:
            self._asked.cancel()

    async def _next(self) -> bytes:
        return b"" if self.closed else await anext(self._chunks, b"")


async def without_names(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    # A thread of its own, as it waits on the network, and the journal needs the shared ones.
    thread = ThreadPoolExecutor(1, "archive")
    try:
        with _Source(chunks) as source:
            parts = _rewritten(source)
            while part := await asyncio.get_running_loop().run_in_executor(thread, next, parts, b""):
                yield part
    except (tarfile.TarError, ValueError, LookupError, TypeError) as error:
        raise EngineRefused("bad-archive", "What arrived is not a whole image.") from error
    finally:
        thread.shutdown(wait=False)


def _rewritten(source: Any) -> Iterator[bytes]:
    """Only known members pass, under new headers, so that no link or odd spelling can bring in another index."""
    with tarfile.open(fileobj=source, mode="r|", bufsize=CHUNK_BYTES) as archive:
        for member in archive:
            content = archive.extractfile(member) if member.isreg() else None
            if content and _CONTENT.fullmatch(member.name):
                yield _header(member.name, member.size)
                while part := content.read(CHUNK_BYTES):
                    yield part
                if rest := _padding(member.size):
                    yield rest
            elif content and member.name in ("manifest.json", "index.json"):
                yield whole_member(member.name, _nameless(member.name, json.loads(content.read(_MAX_INDEX_BYTES))))
            elif member.issym() and all(map(_LAYER.fullmatch, (member.name, member.linkname.removeprefix("../")))):
                link = tarfile.TarInfo(member.name)  # a layer that the image has twice
                link.type, link.linkname = tarfile.SYMTYPE, member.linkname
                yield link.tobuf()
    yield END


def _nameless(name: str, index: Any) -> bytes:
    if name == "manifest.json":
        (image,) = index
        return json.dumps([{"Config": image["Config"], "Layers": image["Layers"]}]).encode()
    manifests = [{key: each[key] for key in ("mediaType", "digest", "size")} for each in index["manifests"] or ()]
    return json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()


def _header(name: str, size_bytes: int) -> bytes:
    info = tarfile.TarInfo(name)
    info.size = size_bytes
    return info.tobuf()


def _padding(size_bytes: int) -> bytes:
    return bytes(-size_bytes % tarfile.BLOCKSIZE)


def whole_member(name: str, content: bytes) -> bytes:
    return _header(name, len(content)) + content + _padding(len(content))

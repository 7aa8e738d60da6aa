"""Hand-outs, from the hub's disk into one class folder. It can be repeated, so a cut is mended by trying again."""

import asyncio
import posixpath
import zlib
from collections import deque
from contextlib import suppress

from gpuyard.gateway.classes.bundles import Item, content_of, index_of
from gpuyard.gateway.classes.messages import HandOut, StoredHandout
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.disk import draft_of
from gpuyard.protocol.files.frames import Facts
from gpuyard.protocol.files.session import WINDOW, Pending, Session
from gpuyard.protocol.tunnel import TunnelError

Content = tuple[int, int]  # a size and a CRC-32
_MOST_NAMED = 100


async def hand_out(session: Session, order: HandOut) -> list[str]:
    besides = []
    given: dict[bytes, set[Content]] = {}
    path = b""
    try:
        for handout in (*order.earlier, *order.owed) if order.owed else ():
            for item in (await asyncio.to_thread(index_of, handout.bundle)).files:
                path, versions = item.path, given.setdefault(item.path, set())
                if handout in order.owed and (beside := await _give(session, handout, item, versions)):
                    besides.append(beside.decode())
                versions.add((item.size_bytes, item.crc32))
    except OSError as error:
        raise TunnelError("not-written", f"{path.decode()} cannot be written: {error.strerror}.") from error
    return besides[:_MOST_NAMED]


async def _give(session: Session, handout: StoredHandout, item: Item, earlier: set[Content]) -> bytes | None:
    """Answers where it went, if its own place was the student's. Only an untouched earlier version is replaced."""
    own, content = item.path, (item.size_bytes, item.crc32)
    stem, suffix = posixpath.splitext(own)
    label = handout.label.encode()
    for path in (own, b"%s (%s)%s" % (stem, label, suffix), posixpath.join(label, item.path)):
        with suppress(FileExistsError, NotADirectoryError):
            there = await session.look(path, follow=False)
            found = there and await _content(session, path, there, earlier | {content})
            if found == content:
                return None if path == own else path
            if path == own and there and content in earlier and len(earlier) == 1:
                return None  # they have edited this very version
            if there is None or (path == own and found in earlier):
                await _write(session, path, handout.bundle, item, there)
                return None if path == own else path
    return None


async def _content(session: Session, path: bytes, facts: Facts, likely: set[Content]) -> Content | None:
    if not facts.is_file or all(size_bytes != facts.size_bytes for size_bytes, _ in likely):
        return None
    with suppress(PermissionError):
        async with session.handle() as handle:
            await session.ask(frames.Open(handle, path))
            return facts.size_bytes, await _crc32(session, handle, facts.size_bytes)
    return None


async def _crc32(session: Session, handle: int, size_bytes: int) -> int:
    if size_bytes <= frames.MAX_CHECKED_BYTES:
        return (await session.ask(frames.Checksum(handle, 0, size_bytes))).crc32 or 0
    crc32 = 0
    async for chunk in session.chunks(handle, 0, size_bytes):
        crc32 = zlib.crc32(chunk, crc32)
    return crc32


async def _write(session: Session, path: bytes, bundle: str, item: Item, replacing: Facts | None) -> None:
    """Raises FileExistsError if the student got there meanwhile. `Finish` would replace what they wrote."""
    draft, handle, offset = draft_of(path, b"hand-out"), session.new_handle(), 0
    if folder := posixpath.dirname(path):
        await session.ask(frames.MakeFolder(folder, parents=True))
    await session.send(frames.Remove(draft))
    mode = 0o755 if item.executable else 0o644
    await session.ask(frames.Open(handle, draft, read=False, write=True, create=True, exclusive=True, mode=mode))
    try:
        writes: deque[Pending] = deque()
        chunks = content_of(bundle, item)
        while offset < item.size_bytes:
            chunk = await asyncio.to_thread(next, chunks, b"")
            writes.append(await session.send(frames.Write(handle, offset), chunk))
            offset += len(chunk)
            if len(writes) > WINDOW:
                await writes.popleft().reply()
        await session.ask(frames.Close(handle))
        present = replacing and await session.look(path, follow=False)
        untouched = bool(replacing and present and present.modified_ns == replacing.modified_ns)
        await session.ask(frames.Rename(draft, path, replace=untouched))
    except OSError:
        await session.send(frames.Close(handle))
        with suppress(OSError):
            await session.ask(frames.Remove(draft))
        raise

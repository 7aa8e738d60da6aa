"""A folder as a tar, made while it is sent."""

import posixpath
import stat
import tarfile
import time
from collections.abc import AsyncIterator

from gpuyard.protocol.files import frames
from gpuyard.protocol.files.frames import Facts
from gpuyard.protocol.files.session import Session

END = bytes(2 * tarfile.BLOCKSIZE)
_MOST_NAMED = 1000


async def tar_of(session: Session, path: bytes, name: bytes, facts: Facts) -> AsyncIterator[bytes]:
    """What cannot be read is named in a last file, since a download has no other way to say so."""
    left_out: list[bytes] = []

    def leave_out(member: bytes, error: OSError) -> None:
        if len(left_out) < _MOST_NAMED:
            left_out.append(b"%s: %s\n" % (member, str(error.strerror).encode()))

    async def file(path: bytes, member: bytes) -> AsyncIterator[bytes]:
        async with session.handle() as handle:
            try:
                facts = await session.facts(frames.Open(handle, path))
            except OSError as error:
                leave_out(member, error)
                return
            yield header(member, facts.mode, facts.modified_ns, facts.size_bytes)
            async for chunk in session.chunks(handle, 0, facts.size_bytes):
                yield chunk
            yield padding(facts.size_bytes)

    async def folder(path: bytes, member: bytes, facts: Facts) -> AsyncIterator[bytes]:
        yield header(member, facts.mode, facts.modified_ns)
        entries = session.entries(path)
        while True:
            try:
                entry = await anext(entries)
            except StopAsyncIteration:
                return
            except OSError as error:
                leave_out(member, error)
                return
            inner = posixpath.join(path, entry.name), posixpath.join(member, entry.name)
            if entry.link is not None:
                yield header(inner[1], entry.facts.mode, entry.facts.modified_ns, link=entry.link)
            elif not entry.name.endswith(frames.DRAFT_SUFFIX):
                async for chunk in folder(*inner, entry.facts) if entry.facts.is_folder else file(*inner):
                    yield chunk

    async for chunk in folder(path, name, facts):
        yield chunk
    if text := b"".join(left_out):
        yield header(name + b".left-out.txt", 0o644, time.time_ns(), len(text)) + text + padding(len(text))
    yield END


def header(name: bytes, mode: int, modified_ns: int, size_bytes: int = 0, link: bytes = b"") -> bytes:
    member = tarfile.TarInfo(name.decode(errors="surrogateescape"))
    member.type = tarfile.SYMTYPE if link else tarfile.DIRTYPE if stat.S_ISDIR(mode) else tarfile.REGTYPE
    member.linkname = link.decode(errors="surrogateescape")
    member.mode, member.mtime, member.size = mode & 0o777, modified_ns // 10**9, size_bytes
    return member.tobuf(tarfile.PAX_FORMAT, "utf-8")


def padding(size_bytes: int) -> bytes:
    return bytes(-size_bytes % tarfile.BLOCKSIZE)

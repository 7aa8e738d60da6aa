"""SFTP and scp, over a container's files."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

import asyncssh
from asyncssh import SFTPAttrs, SFTPName, SFTPVFSAttrs
from asyncssh.constants import FXF_APPEND, FXF_CREAT, FXF_EXCL, FXF_READ, FXF_TRUNC, FXF_WRITE

from gpuyard.errors import GpuyardError
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.session import Pending, Session, TunnelSession
from gpuyard.protocol.tunnel import Tunnel, TunnelError
from gpuyard.shared.race import race

_AHEAD_BYTES = 2 * 2**20
_MOST_AHEAD = 64
_NS = 10**9
T = TypeVar("T")


@dataclass
class _File:
    handle: int
    writable: bool
    size_bytes: int  # when it was opened

    def seek(self, offset: int, whence: int) -> int:
        """asyncssh looks for holes with this, past the server's methods. It finds none."""
        return offset if whence == os.SEEK_DATA else 2**63


class FileServer(asyncssh.SFTPServer):
    """For version 3, which OpenSSH speaks. `connect` opens the tunnel of a ContainerFiles errand.

    A method left to the base class would work on the hub's own disk, so `map_path`, which they all use, refuses.
    asyncssh serves one request at a time, so this reads ahead and writes behind, or each would cost a round trip.
    """

    def __init__(self, channel: Any, connect: Callable[[], AbstractAsyncContextManager[Tunnel]]) -> None:
        super().__init__(channel)
        self._connected: asyncio.Future[Session | str] = asyncio.get_running_loop().create_future()
        self._holding = asyncio.create_task(race(self._hold(connect), channel.wait_closed()))
        self._ahead: deque[tuple[frames.Read, Pending]] = deque()
        self._behind: deque[Pending] = deque()

    async def _hold(self, connect: Callable[[], AbstractAsyncContextManager[Tunnel]]) -> None:
        why = "The connection is closed."
        try:
            async with connect() as tunnel, TunnelSession(tunnel) as session:
                self._connected.set_result(session)
                await asyncio.Event().wait()
        except GpuyardError as error:
            why = str(error)
        finally:
            if not self._connected.done():
                self._connected.set_result(why)

    async def _session(self) -> Session:
        if isinstance(session := await asyncio.shield(self._connected), str):
            raise asyncssh.SFTPFailure(session)
        return session

    async def _send(self, request: frames.Request, data: bytes = b"") -> Pending:
        if not isinstance(request, frames.Read):
            self._ahead.clear()
        return await (await self._session()).send(request, data)

    async def _ask(self, request: frames.Request) -> frames.Reply:
        return await _told((await self._send(request)).reply())

    async def _attrs(self, request: frames.Stat) -> SFTPAttrs:
        return _attrs(await _told((await self._send(request)).facts()))

    def exit(self) -> None:
        self._holding.cancel()
        if self.channel.get_subsystem() == "sftp":
            self.channel.exit(0)  # asyncssh sends no status, and scp would take that for a failure

    def map_path(self, path: bytes) -> bytes:
        raise asyncssh.SFTPOpUnsupported("gpuyard speaks version 3 of SFTP.")

    def format_user(self, uid: int | None) -> str:
        return str(uid)

    def format_group(self, gid: int | None) -> str:
        return str(gid)

    async def open(self, path: bytes, pflags: int, attrs: SFTPAttrs) -> _File:
        request = frames.Open(
            (await self._session()).new_handle(),
            path,
            read=bool(pflags & FXF_READ),
            write=bool(pflags & (FXF_WRITE | FXF_APPEND)),
            append=bool(pflags & FXF_APPEND),
            create=bool(pflags & FXF_CREAT),
            exclusive=bool(pflags & FXF_EXCL),
            truncate=bool(pflags & FXF_TRUNC),
            mode=0o666 if attrs.permissions is None else attrs.permissions,
        )
        facts = await _told((await self._send(request)).facts())
        return _File(request.handle, request.write, facts.size_bytes)

    async def close(self, file_obj: Any) -> None:
        self._behind.clear()  # the close itself fails if one of them did
        closed = await self._send(frames.Close(file_obj.handle))
        if file_obj.writable:
            await _told(closed.reply())

    async def read(self, file_obj: Any, offset: int, size: int) -> bytes:
        wanted = frames.Read(file_obj.handle, offset, min(size, frames.MAX_DATA_BYTES))
        if not self._ahead or self._ahead[0][0] != wanted:
            self._ahead = deque([(wanted, await self._send(wanted))])
        else:
            while len(self._ahead) < min(_MOST_AHEAD, _AHEAD_BYTES // wanted.size_bytes):
                if not await self._read_ahead(self._ahead[-1][0], file_obj):
                    break
        if len(self._ahead) == 1:
            await self._read_ahead(wanted, file_obj)
        return await _told(self._ahead.popleft()[1].data())

    async def _read_ahead(self, last: frames.Read, file: _File) -> bool:
        following = frames.Read(last.handle, last.offset + last.size_bytes, last.size_bytes)
        if worthwhile := last.offset < following.offset <= file.size_bytes - following.size_bytes:
            self._ahead.append((following, await self._send(following)))
        return worthwhile

    async def write(self, file_obj: Any, offset: int, data: bytes) -> int:
        for start in range(0, len(data), frames.MAX_DATA_BYTES):
            piece = data[start : start + frames.MAX_DATA_BYTES]
            self._behind.append(await self._send(frames.Write(file_obj.handle, offset + start), piece))
        while len(self._behind) > _MOST_AHEAD:
            await _told(self._behind.popleft().reply())
        return len(data)

    async def fsync(self, file_obj: Any) -> None:
        while self._behind:
            await _told(self._behind.popleft().reply())
        await self._ask(frames.Sync(file_obj.handle))

    async def stat(self, path: bytes) -> SFTPAttrs:
        return await self._attrs(frames.Stat(path))

    async def lstat(self, path: bytes) -> SFTPAttrs:
        return await self._attrs(frames.Stat(path, follow=False))

    async def fstat(self, file_obj: Any) -> SFTPAttrs:
        return await self._attrs(frames.Stat(file_obj.handle))

    async def setstat(self, path: bytes, attrs: SFTPAttrs) -> None:
        await self._ask(_set_stat(path, attrs))

    async def lsetstat(self, path: bytes, attrs: SFTPAttrs) -> None:
        await self._ask(_set_stat(path, attrs, follow=False))

    async def fsetstat(self, file_obj: Any, attrs: SFTPAttrs) -> None:
        await self._ask(_set_stat(file_obj.handle, attrs))

    async def scandir(self, path: bytes) -> AsyncIterator[SFTPName[bytes]]:
        try:
            async for entry in (await self._session()).entries(path):
                yield SFTPName(entry.name, attrs=_attrs(entry.facts))
        except TunnelError as error:
            raise asyncssh.SFTPFailure(str(error)) from error

    async def remove(self, path: bytes) -> None:
        await self._ask(frames.Remove(path))

    async def mkdir(self, path: bytes, attrs: SFTPAttrs) -> None:
        await self._ask(frames.MakeFolder(path, 0o777 if attrs.permissions is None else attrs.permissions))

    async def rmdir(self, path: bytes) -> None:
        await self._ask(frames.Remove(path, folder=True))

    async def realpath(self, path: bytes) -> bytes:
        return (await self._ask(frames.RealPath(path))).path

    async def rename(self, oldpath: bytes, newpath: bytes) -> None:
        await self._ask(frames.Rename(oldpath, newpath))

    async def posix_rename(self, oldpath: bytes, newpath: bytes) -> None:
        await self._ask(frames.Rename(oldpath, newpath, replace=True))

    async def readlink(self, path: bytes) -> bytes:
        return (await self._ask(frames.ReadLink(path))).path

    async def symlink(self, oldpath: bytes, newpath: bytes) -> None:
        await self._ask(frames.Link(newpath, leads_to=oldpath))

    async def link(self, oldpath: bytes, newpath: bytes) -> None:
        await self._ask(frames.Link(newpath, leads_to=oldpath, hard=True))

    async def statvfs(self, path: bytes) -> SFTPVFSAttrs:
        return await self._space(path)

    async def fstatvfs(self, file_obj: Any) -> SFTPVFSAttrs:
        return await self._space(file_obj.handle)

    async def _space(self, target: bytes | int) -> SFTPVFSAttrs:
        *sizes, flags, longest_name = (await self._ask(frames.Space(target))).space
        return SFTPVFSAttrs(*sizes, 0, flags & (os.ST_RDONLY | os.ST_NOSUID), longest_name)


async def _told(reply: Awaitable[T]) -> T:
    try:
        return await reply
    except TunnelError as error:
        raise asyncssh.SFTPFailure(str(error)) from error


def _attrs(facts: frames.Facts) -> SFTPAttrs:
    # Version 3 has 32 bits for a time, and one file from before 1970 would fail its whole folder's list.
    accessed_s, modified_s = (min(max(ns // _NS, 0), 2**32 - 1) for ns in (facts.accessed_ns, facts.modified_ns))
    kinds = {
        asyncssh.FILEXFER_TYPE_REGULAR: facts.is_file,
        asyncssh.FILEXFER_TYPE_DIRECTORY: facts.is_folder,
        asyncssh.FILEXFER_TYPE_SYMLINK: facts.is_link,
    }
    return SFTPAttrs(
        type=next((kind for kind, fits in kinds.items() if fits), asyncssh.FILEXFER_TYPE_SPECIAL),
        size=facts.size_bytes,
        uid=facts.uid,
        gid=facts.gid,
        permissions=facts.mode,
        atime=accessed_s,
        mtime=modified_s,
        nlink=facts.links,
    )


def _set_stat(target: bytes | int, attrs: SFTPAttrs, follow: bool = True) -> frames.SetStat:
    return frames.SetStat(
        target,
        follow,
        mode=attrs.permissions,
        size_bytes=attrs.size,
        times_ns=None if attrs.atime is None or attrs.mtime is None else (attrs.atime * _NS, attrs.mtime * _NS),
        owner=None if attrs.uid is None or attrs.gid is None else (attrs.uid, attrs.gid),
    )

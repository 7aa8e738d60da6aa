"""Carries out requests on this process's own file system: in a server's worker, and at the near end of a copy.

The worker cannot import once it has begun, so nothing here may import lazily.
"""

import errno
import fcntl
import os
import shutil
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from gpuyard.protocol.files import frames
from gpuyard.protocol.files.frames import Entry, Facts, Reply

ENTRIES_A_REPLY = 500  # of the longest names and links, they still fit a frame
_PIECE_BYTES = 2**20
_KEPT_NAME_BYTES = 200
_OK = Reply()


@dataclass
class _File:
    fd: int
    becomes: bytes | None = None  # of a draft
    failure: OSError | None = None


def draft_of(path: bytes, key: bytes = b"") -> bytes:
    folder, name = os.path.split(path)
    short = name[:_KEPT_NAME_BYTES] if name.isascii() or len(name) <= _KEPT_NAME_BYTES else b""
    return os.path.join(folder, b".%s.%08x%s" % (short, zlib.crc32(name + key), frames.DRAFT_SUFFIX))


def require_plain(facts: os.stat_result) -> None:
    if stat.S_ISDIR(facts.st_mode):
        raise _error(errno.EISDIR)
    if not stat.S_ISREG(facts.st_mode):
        raise OSError(errno.EINVAL, "It is a device, a pipe or a socket, and not a file")


def _open_plain(path: bytes, flags: int) -> int:
    require_plain(os.stat(path))
    return os.open(path, flags | os.O_NONBLOCK)


class Disk:
    def __init__(self, open_existing: Callable[[bytes, int], int] = _open_plain) -> None:
        self._open_existing = open_existing
        self._files: dict[int, _File] = {}
        self._folders: dict[int, Any] = {}
        self._actions: dict[type, Callable[[Any], Reply | None]] = {
            frames.Stat: self._stat,
            frames.SetStat: self._set_stat,
            frames.Open: self._open,
            frames.OpenDraft: self._open_draft,
            frames.Finish: self._finish,
            frames.Checksum: self._checksum,
            frames.Sync: lambda request: os.fsync(self._file(request.handle).fd),
            frames.Close: self._close,
            frames.OpenFolder: self._open_folder,
            frames.ReadFolder: self._read_folder,
            frames.MakeFolder: _make_folder,
            frames.Remove: _remove,
            frames.Rename: _rename,
            frames.Link: lambda request: (os.link if request.hard else os.symlink)(request.leads_to, request.path),
            frames.ReadLink: lambda request: Reply(path=os.readlink(request.path)),
            frames.RealPath: lambda request: Reply(path=os.path.realpath(request.path)),
            frames.Space: lambda request: Reply(space=tuple(os.statvfs(self._target(request.target)))),
        }

    @property
    def holds_draft(self) -> bool:
        return any(file.becomes for file in self._files.values())

    def carry_out(self, request: frames.Request, data: bytes) -> tuple[Reply, bytes]:
        try:
            if isinstance(request, frames.Read):
                return _OK, os.pread(self._file(request.handle).fd, request.size_bytes, request.offset)
            if isinstance(request, frames.Write):
                self._write(self._file(request.handle), request.offset, memoryview(data))
                return _OK, b""
            return self._actions[type(request)](request) or _OK, b""
        except OSError as error:
            return Reply.of_error(error), b""
        except (ValueError, OverflowError, NotImplementedError, RecursionError):
            return Reply.of_error(_error(errno.EINVAL)), b""

    def close(self) -> None:
        for handle in [*self._files, *self._folders]:
            self.carry_out(frames.Close(handle), b"")

    def _file(self, handle: int) -> _File:
        if handle not in self._files:
            raise _error(errno.EBADF)
        return self._files[handle]

    def _target(self, target: bytes | int) -> bytes | int:
        return target if isinstance(target, bytes) else self._file(target).fd

    def _require_unused(self, handle: int) -> None:
        if handle in self._files or handle in self._folders:
            raise _error(errno.EBADF)

    def _stat(self, request: frames.Stat) -> Reply:
        return Reply(facts=_facts(os.stat(self._target(request.target), follow_symlinks=request.follow)))

    def _set_stat(self, request: frames.SetStat) -> None:
        target, follow = self._target(request.target), request.follow
        if request.size_bytes is not None:
            os.truncate(target, request.size_bytes)
        if request.owner is not None:
            os.chown(target, *request.owner, follow_symlinks=follow)
        if request.mode is not None and (follow or not os.path.islink(target)):
            os.chmod(target, stat.S_IMODE(request.mode))
        if request.times_ns is not None:
            os.utime(target, ns=request.times_ns, follow_symlinks=follow)

    def _open(self, request: frames.Open) -> Reply:
        self._require_unused(request.handle)
        flags = (os.O_RDWR if request.read else os.O_WRONLY) if request.write else os.O_RDONLY
        flags |= os.O_APPEND * request.append | os.O_TRUNC * request.truncate
        if request.create:
            fd = self._create(request.path, flags, request.mode, request.exclusive)
        else:
            fd = self._open_existing(request.path, flags)
        self._files[request.handle] = _File(fd)
        return Reply(facts=_facts(os.fstat(fd)))

    def _create(self, path: bytes, flags: int, mode: int, exclusive: bool = False) -> int:
        try:
            return os.open(path, flags | os.O_CREAT | os.O_EXCL, mode)
        except FileExistsError:
            if exclusive:
                raise
        return self._open_existing(path, flags)

    def _open_draft(self, request: frames.OpenDraft) -> Reply:
        self._require_unused(request.handle)
        with suppress(FileNotFoundError):
            if not stat.S_ISLNK((there := os.lstat(request.path)).st_mode):
                require_plain(there)
        fd = self._create(draft_of(request.path), os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            os.close(fd)
            raise OSError(errno.EBUSY, "Another copy is writing it") from error
        except OSError:
            pass  # Lustre and some NFS mounts have no locks
        self._files[request.handle] = _File(fd, becomes=request.path)
        return Reply(facts=_facts(os.fstat(fd)))

    def _write(self, file: _File, offset: int, data: memoryview) -> None:
        if file.failure:  # the writes that were already on their way would leave a hole
            raise OSError(*file.failure.args)
        try:
            while data:
                written = os.pwrite(file.fd, data, offset)
                offset, data = offset + written, data[written:]
        except OSError as error:
            file.failure = OSError(*error.args)
            raise

    def _finish(self, request: frames.Finish) -> None:
        file = self._file(request.handle)
        if file.failure:
            raise OSError(*file.failure.args)
        if file.becomes is None or os.fstat(file.fd).st_size != request.size_bytes:
            raise OSError(errno.EIO, "It did not arrive whole")
        mode = 0o644
        with suppress(FileNotFoundError):
            if stat.S_ISREG(old_mode := os.lstat(file.becomes).st_mode):
                mode = old_mode
                os.fsync(file.fd)  # or a power cut could take both the old file and the new
        os.close(os.dup(file.fd))  # NFS tells of a full disk only at a close
        with suppress(PermissionError):  # a FAT or SMB disk takes neither
            os.utime(file.fd, ns=(request.modified_ns, request.modified_ns))
            os.chmod(file.fd, (mode if request.mode is None else request.mode) & 0o777)  # with no set-user-ID bit
        os.replace(draft_of(file.becomes), file.becomes)
        os.close(self._files.pop(request.handle).fd)

    def _checksum(self, request: frames.Checksum) -> Reply:
        fd, end, crc32 = self._file(request.handle).fd, request.offset + request.size_bytes, 0
        for offset in range(request.offset, end, _PIECE_BYTES):
            crc32 = zlib.crc32(os.pread(fd, min(_PIECE_BYTES, end - offset), offset), crc32)
        return Reply(crc32=crc32)

    def _close(self, request: frames.Close) -> None:
        if folder := self._folders.pop(request.handle, None):
            folder.close()
            return
        file = self._file(request.handle)
        del self._files[request.handle]
        try:
            if request.discard and file.becomes:
                os.unlink(draft_of(file.becomes))
        finally:
            os.close(file.fd)
        if file.failure:
            raise file.failure

    def _open_folder(self, request: frames.OpenFolder) -> None:
        self._require_unused(request.handle)
        self._folders[request.handle] = os.scandir(request.path)

    def _read_folder(self, request: frames.ReadFolder) -> Reply:
        if request.handle not in self._folders:
            raise _error(errno.EBADF)
        found = list(islice(self._folders[request.handle], ENTRIES_A_REPLY))
        return Reply(entries=tuple(_entries(found)), more=len(found) == ENTRIES_A_REPLY)


def _entries(found: list[os.DirEntry[bytes]]) -> Iterator[Entry]:
    for entry in found:
        with suppress(FileNotFoundError):
            facts, link = _facts(entry.stat(follow_symlinks=False)), None
            if facts.is_link:
                with suppress(PermissionError):  # in /proc
                    link = os.readlink(entry.path)
            yield Entry(entry.name, facts, link, facts.is_link and os.path.isdir(entry.path))


def _make_folder(request: frames.MakeFolder) -> None:
    if request.parents:
        os.makedirs(request.path, request.mode, exist_ok=True)
    else:
        os.mkdir(request.path, request.mode)


def _remove(request: frames.Remove) -> None:
    path = request.path.rstrip(b"/") or request.path  # a slash would make a symlink stand for its folder
    if request.folder:
        os.rmdir(path)
    elif request.recursive and stat.S_ISDIR(os.lstat(path).st_mode):
        if (os.getcwdb() + b"/").startswith(os.path.realpath(path).rstrip(b"/") + b"/"):
            raise OSError(errno.EPERM, "That is the whole home; name what is in it")
        shutil.rmtree(path)
    else:
        os.unlink(path)


def _rename(request: frames.Rename) -> None:
    if not request.replace and os.path.lexists(request.new_path):
        raise _error(errno.EEXIST)
    os.replace(request.path, request.new_path)


def _facts(found: os.stat_result) -> Facts:
    return Facts(
        mode=found.st_mode,
        size_bytes=found.st_size,
        modified_ns=found.st_mtime_ns,
        accessed_ns=found.st_atime_ns,
        uid=found.st_uid,
        gid=found.st_gid,
        links=found.st_nlink,
    )


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))

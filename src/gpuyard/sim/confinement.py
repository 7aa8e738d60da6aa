"""Keeps file requests inside the simulator's folder. A real worker has root, and lets the kernel do that."""

import errno
import os
import posixpath
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict, replace

from gpuyard.agent.edges import Mount
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.disk import Disk
from gpuyard.protocol.files.frames import Reply, Request

MAX_BYTES = 10**9
MAX_OPEN = 256  # files and folders: they come out of the descriptors that the agents need
MAX_DEPTH = 32
ENTRY_BYTES = 4096  # for each file and folder, so that empty ones have a limit too


class Room:
    """The folder of a whole simulator. Each of its visitors' requests runs on the one thread, so a check holds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.thread = ThreadPoolExecutor(1, "files")
        self.disks: set[ConfinedDisk] = set()
        self._free_bytes = 0  # at least; what is deleted comes back with the next count

    def take(self, size_bytes: int) -> None:
        if size_bytes > self._free_bytes:
            self._free_bytes = MAX_BYTES - self._count()
        if size_bytes > self._free_bytes:
            raise OSError(errno.EDQUOT, f"The simulator keeps at most {MAX_BYTES / 1e9:g} GB of files")
        self._free_bytes -= size_bytes

    def _count(self) -> int:
        """What cannot be counted fails the request, and does not pass for nothing."""
        used_bytes = sum(size_bytes for disk in self.disks for size_bytes in disk.deleted_sizes())
        folders = [os.fspath(self.folder)]
        while folders:
            with suppress(FileNotFoundError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        used_bytes += ENTRY_BYTES + entry.stat(follow_symlinks=False).st_size
                        folders += [entry.path] * entry.is_dir(follow_symlinks=False)
        return used_bytes


class ConfinedDisk(Disk):
    """It shows only these mounts, and neither makes nor follows a link. A relative path starts at `home`."""

    def __init__(self, room: Room, mounts: Sequence[Mount], home: str) -> None:
        super().__init__()
        self._room, self._home = room, home
        self._mounts = sorted(mounts, key=lambda mount: -len(mount.target))

    def carry_out(self, request: Request, data: bytes) -> tuple[Reply, bytes]:
        try:
            if isinstance(request, frames.RealPath):
                return Reply(path=os.fsencode(self._inside(request.path))), b""
            if isinstance(request, frames.Link):
                raise OSError(errno.EPERM, "A simulated server makes no links")
            # Each field of bytes is a path.
            paths = {name: path for name, path in asdict(request).items() if isinstance(path, bytes)}
            moved = replace(request, **{name: self._outside(path, request) for name, path in paths.items()})
            reply, data = super().carry_out(self._allowed(moved, len(data)), data)
        except OSError as error:
            if isinstance(request, frames.Write) and request.handle in self._files:
                self._files[request.handle].failure = error  # or the file could be finished with a part missing
            return Reply.of_error(error), b""
        return replace(reply, entries=tuple(replace(each, leads_to_folder=False) for each in reply.entries)), data

    def make_folders(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(OSError):
                self._checked(Path(path)).mkdir(parents=True, exist_ok=True)

    def deleted_sizes(self) -> list[int]:
        """Of the files that are still open, and so still take room."""
        return [facts.st_size for file in self._files.values() if not (facts := os.fstat(file.fd)).st_nlink]

    def _inside(self, path: bytes) -> Path:
        if b"\0" in path:
            raise OSError(errno.EINVAL, "")
        return Path("/", posixpath.normpath(posixpath.join(self._home, os.fsdecode(path))).lstrip("/"))

    def _outside(self, path: bytes, request: Request) -> bytes:
        inside = self._inside(path)
        if len(inside.parts) > MAX_DEPTH:
            raise OSError(errno.ENAMETOOLONG, f"The simulator nests folders at most {MAX_DEPTH} deep")
        mount = next((each for each in self._mounts if inside.is_relative_to(each.target)), None)
        if mount is None:
            raise OSError(errno.ENOENT, "")
        if mount.read_only and not _only_reads(request):
            raise OSError(errno.EROFS, "")
        if isinstance(request, frames.Remove) and request.recursive and Path(self._home).is_relative_to(inside):
            raise OSError(errno.EPERM, "That is the whole home; name what is in it")
        if inside == Path(mount.target) and isinstance(request, frames.Remove | frames.Rename | frames.OpenDraft):
            raise OSError(errno.EBUSY, "")
        return bytes(self._checked(Path(mount.source, inside.relative_to(mount.target))))

    def _checked(self, path: Path) -> Path:
        """A home that was moved here from a real server can hold links."""
        if ".." in path.parts or not path.is_relative_to(self._room.folder):
            raise OSError(errno.EACCES, "")
        if any(step.is_symlink() for step in (*reversed(path.parents), path)):
            raise OSError(errno.EPERM, "A simulated server follows no links")
        return path

    def _allowed(self, request: Request, size_bytes: int) -> Request:
        """The files are really those of whoever runs the simulator, so none gets an owner or a set-user-ID bit."""
        is_full = sum(len(disk._files) + len(disk._folders) for disk in self._room.disks) >= MAX_OPEN
        match request:
            case frames.Open() | frames.OpenDraft() | frames.OpenFolder() if is_full:
                raise OSError(errno.EMFILE, "")
            case frames.Write(handle, offset) if not (file := self._file(handle)).failure:
                self._room.take(size_bytes + max(0, offset - os.fstat(file.fd).st_size))
            case frames.SetStat(target):
                if request.size_bytes:
                    self._room.take(max(0, request.size_bytes - os.stat(self._target(target)).st_size))  # noqa: PTH116
                return replace(request, mode=None, owner=None)
            case frames.MakeFolder():
                self._room.take(2 * ENTRY_BYTES * MAX_DEPTH)
                return replace(request, mode=0o777)
            case frames.Open(create=True):
                self._room.take(ENTRY_BYTES)
                return replace(request, mode=request.mode & 0o777)
            case frames.OpenDraft():
                self._room.take(ENTRY_BYTES)
        return request


def _only_reads(request: Request) -> bool:
    if isinstance(request, frames.Open):
        return not (request.write or request.create or request.truncate)
    return isinstance(request, frames.Stat | frames.OpenFolder | frames.ReadLink | frames.Space)

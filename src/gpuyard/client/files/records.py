"""What is said about files."""

import errno

from msgspec import Struct

from gpuyard.errors import GpuyardError


class FileError(GpuyardError):
    """A file could not be read or written. The text names it, and the cause."""


class File(Struct, frozen=True, kw_only=True):
    name: str  # as `os.fsdecode` gives it
    kind: str  # file, folder, link or other
    size_bytes: int
    mode: int
    modified_ns: int
    link: str | None = None


class CopyProgress(Struct, kw_only=True):
    done_bytes: int = 0
    total_bytes: int = 0
    reused_bytes: int = 0  # of those done: found in place, from an earlier copy
    done_files: int = 0
    total_files: int = 0
    skipped: list[str] = []  # devices, pipes and sockets
    interruption: str | None = None  # why it waits to try again


def shown(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def cause_of(error: OSError) -> str:
    if error.errno == errno.ENOSPC:
        return "the disk is full"
    cause = error.strerror or "no cause was given"
    return cause[0].lower() + cause[1:]

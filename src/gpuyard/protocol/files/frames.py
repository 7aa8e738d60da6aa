"""Requests and replies. A frame is the length of its head in four bytes, the head as JSON, and then any data.

Paths are bytes, since a name need not be UTF-8. The asker numbers its own handles, so that it can open, write and
close a file without waiting in between.
"""

import errno
import os
import stat
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

LENGTH_BYTES = 4
MAX_DATA_BYTES = 2 * 2**20
MAX_CHECKED_BYTES = 64 * 2**20
DRAFT_SUFFIX = b".gpuyard-part"

Count = Annotated[int, Meta(ge=0)]


class Facts(Struct, frozen=True, kw_only=True):
    mode: Count  # with the kind of file, as in `stat`
    size_bytes: Count
    modified_ns: int
    accessed_ns: int
    uid: int
    gid: int
    links: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class Entry(Struct, frozen=True):
    name: bytes
    facts: Facts
    link: bytes | None = None  # a symlink's text
    leads_to_folder: bool = False


class Request(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Stat(Request, frozen=True):
    """Gives `facts`."""

    target: bytes | int  # a path or a handle
    follow: bool = True


class SetStat(Request, frozen=True):
    target: bytes | int
    follow: bool = True
    mode: Count | None = None
    size_bytes: Count | None = None
    times_ns: tuple[int, int] | None = None  # accessed, modified
    owner: tuple[int, int] | None = None


class Open(Request, frozen=True):
    """Only a plain file opens. Gives `facts`."""

    handle: int
    path: bytes
    read: bool = True
    write: bool = False
    append: bool = False
    create: bool = False
    exclusive: bool = False
    truncate: bool = False
    mode: Count = 0o666


class OpenDraft(Request, frozen=True):
    """A hidden file beside `path`, with what an earlier copy left in it. Gives `facts`; EBUSY while another has it."""

    handle: int
    path: bytes


class Finish(Request, frozen=True):
    """Closes a draft and gives it its real name, if it has this size and no write to it has failed."""

    handle: int
    size_bytes: Count
    modified_ns: int
    mode: Count | None = None  # None: that of the file which it replaces, or the usual one


class Read(Request, frozen=True):
    handle: int
    offset: Count
    size_bytes: Annotated[int, Meta(ge=0, le=MAX_DATA_BYTES)]


class Write(Request, frozen=True):
    handle: int
    offset: Count


class Checksum(Request, frozen=True):
    """Gives `crc32`."""

    handle: int
    offset: Count
    size_bytes: Annotated[int, Meta(ge=0, le=MAX_CHECKED_BYTES)]


class Sync(Request, frozen=True):
    handle: int


class Close(Request, frozen=True):
    """Fails if a write did. With `discard`, a draft is deleted."""

    handle: int
    discard: bool = False


class OpenFolder(Request, frozen=True):
    handle: int
    path: bytes


class ReadFolder(Request, frozen=True):
    """Gives the next `entries`, and `more` unless those were the last."""

    handle: int


class MakeFolder(Request, frozen=True):
    path: bytes
    mode: Count = 0o777
    parents: bool = False  # as `mkdir -p`


class Remove(Request, frozen=True):
    path: bytes
    folder: bool = False  # an empty one
    recursive: bool = False


class Rename(Request, frozen=True):
    path: bytes
    new_path: bytes
    replace: bool = False


class Link(Request, frozen=True):
    path: bytes
    leads_to: bytes
    hard: bool = False


class ReadLink(Request, frozen=True):
    """Gives `path`."""

    path: bytes


class RealPath(Request, frozen=True):
    """Gives `path`."""

    path: bytes


class Space(Request, frozen=True):
    """Gives `space`: the ten figures of `statvfs`."""

    target: bytes | int


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    error: str | None = None  # such as ENOSPC: the numbers differ between systems
    cause: str = ""
    facts: Facts | None = None
    entries: tuple[Entry, ...] = ()
    more: bool = False
    path: bytes = b""
    crc32: int | None = None
    space: tuple[int, ...] = ()

    @classmethod
    def of_error(cls, error: OSError) -> "Reply":
        number = error.errno or errno.EIO
        return cls(error=errno.errorcode.get(number, "EIO"), cause=error.strerror or os.strerror(number))


def pack(head: Request | Reply, data: bytes = b"") -> bytes:
    text = msgspec.json.encode(head)
    return b"".join((length_of(len(text)), text, data))


def unpack(frame: bytes) -> tuple[bytes, bytes]:
    end = _head_end(frame)
    return frame[LENGTH_BYTES:end], frame[end:]


def has_data(frame: bytes) -> bool:
    return len(frame) > _head_end(frame)


def length_of(size_bytes: int) -> bytes:
    return size_bytes.to_bytes(LENGTH_BYTES)


def _head_end(frame: bytes) -> int:
    return LENGTH_BYTES + int.from_bytes(frame[:LENGTH_BYTES])

"""A log that keeps its beginning and its end. All of it blocks.

It is a folder of segments, each named for its place in all that was ever printed. So a piece that comes twice is
written once, a place stays valid when the middle is dropped, and a reader needs no lock.
"""

import codecs
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpuyard.shared.files import sync

PIECE_BYTES = 256 * 1024
_SEGMENTS = 16
_FIRST_SEGMENTS = 4


class Segment(NamedTuple):
    start: int
    end: int


def _without_truncating(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_TRUNC, 0o666)


class CappedLog:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def segments(self) -> list[Segment]:
        found = []
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    found.append(Segment(int(entry.name), int(entry.name) + entry.stat().st_size))
        return sorted(found)

    def end(self) -> int:
        return max((segment.end for segment in self.segments()), default=0)

    def kept_bytes(self) -> int:
        return sum(end - start for start, end in self.segments())

    def append(self, offset: int, data: bytes, cap_bytes: int) -> None:
        segments, full_bytes = self.segments(), cap_bytes // _SEGMENTS
        start, end = segments.pop() if segments else (0, 0)
        if offset > end:
            segments += [Segment(start, end)] * (end > start)
            start = end = offset
        data = data[end - offset :]
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        while data:
            # A segment ends with a line where it can, so that no line is made of two halves.
            room = max(0, full_bytes - (end - start))
            cut = data.find(b"\n", room) + 1 or len(data)
            # At its place and not at the end, so that a deposed hub's late write repeats nothing.
            with open(self._path(start), "wb", opener=_without_truncating) as file:
                file.seek(end - start)
                end += file.write(data[:cut])
            if cut > room and (data[cut - 1 : cut] == b"\n" or end - start >= 2 * full_bytes):
                segments.append(Segment(start, end))
                start = end
                self._path(start).touch()
            data = data[cut:]
        while len(segments) > _FIRST_SEGMENTS + 1 and (
            len(segments) > 2 * _SEGMENTS or end - start + sum(s.end - s.start for s in segments) > cap_bytes
        ):
            self._path(segments.pop(_FIRST_SEGMENTS).start).unlink()

    def cut_at(self, offset: int) -> None:
        for start, end in self.segments():
            if start > offset:
                self._path(start).unlink()
            elif end > offset:
                os.truncate(self._path(start), offset - start)

    def pieces(self, offset: int, until: int | None = None) -> Iterator[tuple[int, bytes]]:
        """What is kept from there on, each piece with its offset. None ends inside a character."""
        for start, end in self.segments():
            offset, end = max(offset, start), end if until is None else min(end, until)
            if offset >= end:
                continue
            with suppress(FileNotFoundError), self._path(start).open("rb") as file:
                while data := os.pread(file.fileno(), min(PIECE_BYTES, end - offset), offset - start):
                    data = data[: codecs.utf_8_decode(data, "replace", False)[1]] or data
                    yield offset, data
                    offset += len(data)

    def sync(self) -> None:
        if segments := self.segments():
            for path in (*(self._path(start) for start, _ in segments), *(self.folder, *self.folder.parents[:2])):
                sync(path)

    def _path(self, start: int) -> Path:
        return self.folder / str(start)

"""Prints the large folders of one file system as JSON. Arguments: its mount point, then the paths to skip."""

import json
import os
import pwd
import stat
import sys
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

BUDGET_S = 60
_MOST = 50
_TURN_ENTRIES = 1000
# Folders whose children say more than they do: each belongs to a person or to a program.
_OPENED = frozenset({"home", "data", "scratch", "srv", "mnt", "opt", "var", "lib", "users"})
_DEEPEST = 2


@dataclass
class _Tally:
    path: str
    uid: int
    sizes: Iterator[int]
    size_bytes: int = 0


class _FileSystem:
    def __init__(self, mount_point: str, skipped: Collection[str]) -> None:
        self._device = os.lstat(mount_point).st_dev
        self._skipped = set(map(os.path.realpath, skipped))

    def tallies(self, folder: str, depth: int = 0) -> Iterator[_Tally]:
        for entry, facts in self._entries(folder):
            if stat.S_ISDIR(facts.st_mode) and entry.name in _OPENED and depth < _DEEPEST and facts.st_uid == 0:
                yield from self.tallies(entry.path, depth + 1)
            else:
                yield _Tally(entry.path, facts.st_uid, self._sizes(entry.path, facts))

    def _sizes(self, path: str, facts: os.stat_result) -> Iterator[int]:
        yield _size_bytes(facts)
        folders = [path] if stat.S_ISDIR(facts.st_mode) else []
        while folders:
            for entry, facts in self._entries(folders.pop()):
                if stat.S_ISDIR(facts.st_mode):
                    folders.append(entry.path)
                yield _size_bytes(facts)

    def _entries(self, folder: str) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(OSError):
                    facts = entry.stat(follow_symlinks=False)
                    if facts.st_dev == self._device and entry.path not in self._skipped:
                        yield entry, facts


def _size_bytes(facts: os.stat_result) -> int:
    # Each hard link counts its share, which needs no record of the files already seen.
    return facts.st_blocks * 512 // (1 if stat.S_ISDIR(facts.st_mode) else facts.st_nlink or 1)


def measure(mount_point: str, skipped: Collection[str], budget_s: float) -> list[dict[str, object]]:
    """The folders take turns, so one with millions of files hides no other, and shows at least what was counted."""
    if os.path.realpath(mount_point) in map(os.path.realpath, skipped):  # Docker often has a disk to itself
        return []
    deadline = time.monotonic() + budget_s
    tallies = list(_FileSystem(mount_point, skipped).tallies(mount_point))
    waiting = deque(tallies)
    while waiting and time.monotonic() < deadline:
        tally = waiting.popleft()
        sizes = [size for _, size in zip(range(_TURN_ENTRIES), tally.sizes, strict=False)]
        tally.size_bytes += sum(sizes)
        if len(sizes) == _TURN_ENTRIES:
            waiting.append(tally)
    return [
        {
            "kind": "folder",
            "name": os.fsencode(tally.path).decode(errors="replace"),
            "size_bytes": tally.size_bytes,
            "owner": _username(tally.uid),
        }
        for tally in sorted(tallies, key=lambda tally: -tally.size_bytes)[:_MOST]
    ]


def _username(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


if __name__ == "__main__":
    os.nice(19)
    json.dump(measure(sys.argv[1], sys.argv[2:], BUDGET_S), sys.stdout)

"""A run's outputs. They are read only once its container has stopped, so nothing can turn into a link meanwhile."""

import asyncio
import heapq
import os
from collections.abc import Iterator
from pathlib import Path

from gpuyard.agent.edges import EdgeError
from gpuyard.protocol.results import (
    MAX_OUTPUT_FILES,
    MAX_OUTPUT_PATH_LENGTH,
    NOT_IN_A_PATH,
    Omitted,
    OutputFile,
    OutputsEnd,
)
from gpuyard.protocol.tunnel import CHUNK_BYTES, Tunnel


def measure(folder: Path) -> tuple[int, int]:
    """The count of all but folders, and their bytes. It blocks."""
    count = total_bytes = 0
    for _, facts in _walk(folder):
        count, total_bytes = count + 1, total_bytes + (facts.st_size if facts else 0)
    return count, min(total_bytes, 2**62)


async def send(folder: Path, limit_bytes: int, tunnel: Tunnel) -> None:
    files, end = await asyncio.to_thread(_choose, folder, limit_bytes)
    for file in files:
        await tunnel.tell(file)
        for offset in range(0, file.size_bytes, CHUNK_BYTES):
            size_bytes = min(CHUNK_BYTES, file.size_bytes - offset)
            await tunnel.send(await asyncio.to_thread(_read, folder / file.path, offset, size_bytes))
    await tunnel.tell(end)


def _read(path: Path, offset: int, size_bytes: int) -> bytes:
    try:
        with open(path, "rb", 0, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
            return os.pread(file.fileno(), size_bytes, offset)
    except OSError as error:
        raise EdgeError("outputs-unreadable", f"The server cannot read an output ({error.strerror}).") from error


def _choose(folder: Path, limit_bytes: int) -> tuple[list[OutputFile], OutputsEnd]:
    """The smallest first, so that one huge checkpoint does not crowd out the figures."""
    unusable: Omitted | None = None
    count, largest = 0, (0, "")

    def usable() -> Iterator[tuple[int, str, int, float]]:
        nonlocal unusable, count, largest
        for path, facts in _walk(folder):
            if facts and not NOT_IN_A_PATH.search(path) and len(path) <= MAX_OUTPUT_PATH_LENGTH:
                count, largest = count + 1, max(largest, (facts.st_size, path))
                yield facts.st_size, path, facts.st_mode & 0o777, facts.st_mtime
            else:
                unusable = Omitted(count=unusable.count + 1 if unusable else 1, example=_shown(path))

    files = []
    for size_bytes, path, mode, modified_s in heapq.nsmallest(MAX_OUTPUT_FILES, usable()):
        if (limit_bytes := limit_bytes - size_bytes) >= 0:
            at_s = min(max(0, int(modified_s)), 2**33)
            files.append(OutputFile(path=path, size_bytes=size_bytes, mode=mode, modified_s=at_s))
    over = Omitted(count=count - len(files), example=_shown(largest[1])) if count > len(files) else None
    return files, OutputsEnd(over_limit=over, unusable=unusable)


def _shown(path: str) -> str:
    return NOT_IN_A_PATH.sub("?", path[-200:])


def _walk(top: Path) -> Iterator[tuple[str, os.stat_result | None]]:
    """With None for what is no plain file that can be read."""
    folders = [""] if top.exists() else []
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(top / folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{entry.name}/")
                    else:
                        plain = entry.is_file(follow_symlinks=False) and os.access(entry, os.R_OK)
                        yield folder + entry.name, entry.stat(follow_symlinks=False) if plain else None
        except OSError:
            yield folder, None

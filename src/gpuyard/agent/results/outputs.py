"""A run's outputs. They are read only once its container has stopped, so nothing can turn into a link meanwhile."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

from gpuyard.agent.edges import EdgeError
from gpuyard.protocol.outputs import Plain, choose
from gpuyard.protocol.tunnel import CHUNK_BYTES, Tunnel


def measure(folder: Path) -> tuple[int, int]:
    """The count of all but folders, and their bytes. It blocks."""
    count = total_bytes = 0
    for _, facts in _walk(folder):
        count, total_bytes = count + 1, total_bytes + (facts.size_bytes if facts else 0)
    return count, min(total_bytes, 2**62)


async def send(folder: Path, limit_bytes: int, tunnel: Tunnel) -> None:
    files, end = await asyncio.to_thread(choose, _walk(folder), limit_bytes)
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


def _walk(top: Path) -> Iterator[tuple[str, Plain | None]]:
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
                        facts = entry.stat(follow_symlinks=False) if plain else None
                        yield folder + entry.name, facts and Plain(facts.st_size, facts.st_mode, int(facts.st_mtime))
        except OSError:
            yield folder, None

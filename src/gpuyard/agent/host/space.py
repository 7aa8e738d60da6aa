"""This machine's file systems: how full they are, and which folders fill them."""

import asyncio
import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from gpuyard.agent.host import space_child
from gpuyard.agent.host.programs import ProgramFailed, run
from gpuyard.protocol.health import Disk, DiskUser

_PATIENCE_S = 2.0


class Space:
    def __init__(self) -> None:
        self._reading: asyncio.Task[None] | None = None
        self._last: dict[str, Disk] = {}

    async def disks(self, paths: Sequence[str]) -> dict[str, Disk]:
        """A dead network mount never answers, so it gets one thread and no more, and the last figures stand."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._refresh(paths))
        await asyncio.wait([self._reading], timeout=_PATIENCE_S)
        return self._last

    async def _refresh(self, paths: Sequence[str]) -> None:
        self._last = await asyncio.to_thread(_read, paths)


def _read(paths: Sequence[str]) -> dict[str, Disk]:
    by_device: dict[int, Disk] = {}
    found = {}
    for path in paths:
        with suppress(OSError):
            device, sizes = Path(path).stat().st_dev, os.statvfs(path)
            disk = Disk(
                path=_mount_point(Path(path).resolve(), device),
                used_bytes=(sizes.f_blocks - sizes.f_bfree) * sizes.f_frsize,
                free_bytes=sizes.f_bavail * sizes.f_frsize,
            )
            if sizes.f_blocks:
                found[path] = by_device.setdefault(device, disk)
    return found


def _mount_point(path: Path, device: int) -> str:
    while path != path.parent and path.parent.stat().st_dev == device:
        path = path.parent
    return os.fsencode(path).decode(errors="replace")


async def large_folders(mount_point: str, skipped: Collection[str]) -> list[DiskUser]:
    """In a process of its own: the walk takes memory that this one would never give back."""
    argv = (sys.executable, "-P", "-m", space_child.__name__, mount_point, *skipped)
    try:
        return msgspec.json.decode(await run(*argv, timeout_s=2 * space_child.BUDGET_S), type=list[DiskUser])
    except ProgramFailed:
        return []

"""The FileWorkers edge of a simulated server. A container's own folder is made when somebody first looks."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import msgspec

from gpuyard.agent.edges import EdgeError, FileWorker, Mount
from gpuyard.agent.files.worker import REQUEST
from gpuyard.agent.folder import name_for
from gpuyard.protocol.files import frames
from gpuyard.protocol.mounts import HOMES_INSIDE
from gpuyard.protocol.results import CODE_INSIDE, OUTPUTS_INSIDE
from gpuyard.protocol.tunnel import TunnelCut
from gpuyard.protocol.workloads import Owner
from gpuyard.sim.confinement import ConfinedDisk, Room
from gpuyard.sim.disk import Disk, StoredContainer


class SimFiles:
    def __init__(self, room: Room, folder: Path, disk: Disk) -> None:
        self._room, self._folder, self._disk = room, folder, disk

    def in_container(self, container_id: str) -> AbstractAsyncContextManager[FileWorker]:
        if (container := self._disk.containers.get(container_id)) is None:
            raise EdgeError("not-running", "The container is not running; start it first.")
        root = str(self._root_of(container))
        mounts = [each for each in container.mounts if each.target != CODE_INSIDE]  # code can bring links along
        made = [root + path for path in ("/tmp", container.home, *(each.target for each in mounts))]
        made += [each.source for each in mounts]
        return self._worker([Mount(source=root, target="/", read_only=False), *mounts], container.home, made)

    def in_home(self, folder_fd: int, owner: Owner) -> AbstractAsyncContextManager[FileWorker]:
        source, home = Path(f"/proc/self/fd/{folder_fd}").readlink(), f"{HOMES_INSIDE}/{owner.username}"
        return self._worker([Mount(source=str(source), target=home, read_only=False)], home)

    def leave_outputs(self, container: StoredContainer, elapsed_s: float) -> None:
        for mount in container.mounts:
            if mount.target == OUTPUTS_INSIDE and (metrics := container.program.metrics(elapsed_s)):
                with suppress(OSError), Path(mount.source, "metrics.csv").open("x") as file:
                    file.write(metrics)

    async def discard(self, removed: StoredContainer) -> None:
        """Unless another has taken its place, as one does to get other GPUs."""
        root = self._root_of(removed)
        if root.exists() and all(each.workload_id != removed.workload_id for each in self._disk.containers.values()):
            with suppress(OSError, RecursionError):
                await asyncio.wrap_future(self._room.thread.submit(shutil.rmtree, root))

    def _root_of(self, container: StoredContainer) -> Path:
        return self._folder / "containers" / name_for(container.workload_id or container.id)

    @asynccontextmanager
    async def _worker(self, mounts: Sequence[Mount], home: str, made: Sequence[str] = ()) -> AsyncIterator[FileWorker]:
        room, disk = self._room, ConfinedDisk(self._room, mounts, home)
        room.thread.submit(room.disks.add, disk)
        room.thread.submit(disk.make_folders, made)
        try:
            yield _Worker(room, disk)
        finally:
            room.thread.submit(disk.close)
            room.thread.submit(room.disks.remove, disk)


class _Worker:
    def __init__(self, room: Room, disk: ConfinedDisk) -> None:
        self._room, self._disk = room, disk
        self._replies: asyncio.Queue[bytes] = asyncio.Queue(1)

    async def send(self, frame: bytes) -> None:
        head, data = frames.unpack(frame)
        try:
            request = REQUEST.decode(head)
        except msgspec.DecodeError as error:
            raise TunnelCut from error
        reply = await asyncio.wrap_future(self._room.thread.submit(self._disk.carry_out, request, data))
        await self._replies.put(frames.pack(*reply))

    async def receive(self) -> bytes:
        return await self._replies.get()

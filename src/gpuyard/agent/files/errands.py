"""Joins a tunnel to a worker."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

from gpuyard.agent.edges import EdgeError, FileWorker, FileWorkers
from gpuyard.agent.errands.desk import Desk
from gpuyard.protocol.files.errands import ContainerFiles, HomeFiles
from gpuyard.protocol.files.frames import has_data
from gpuyard.protocol.tunnel import Ready, Tunnel, TunnelCut
from gpuyard.shared.race import race

_CHECK_S = 1


async def in_container(errand: ContainerFiles, tunnel: Tunnel, desk: Desk) -> None:
    running = desk.running(errand.workload_id)
    with desk.file_workers.taken(running.spec.owner.uid):
        await _join(
            tunnel,
            _workers(desk).in_container(running.container_id),
            check=lambda: desk.running(errand.workload_id),
            note_use=lambda: desk.note_use(errand.workload_id),
        )


async def in_home(errand: HomeFiles, tunnel: Tunnel, desk: Desk) -> None:
    workers, owner = _workers(desk), errand.home.owner
    with desk.file_workers.taken(owner.uid):
        async with desk.homes.use(errand.home, errand.class_folder) as folder:
            await _join(tunnel, workers.in_home(folder.descriptor, owner))


def _workers(desk: Desk) -> FileWorkers:
    if desk.edges.files is None:
        raise EdgeError("files-unreachable", "The server's disk did not answer; tell an admin.")
    return desk.edges.files


async def _join(
    tunnel: Tunnel,
    starting: AbstractAsyncContextManager[FileWorker],
    check: Callable[[], object] = lambda: None,
    note_use: Callable[[], None] = lambda: None,
) -> None:
    def noted(frame: bytes) -> bytes:
        if has_data(frame):
            note_use()
        return frame

    async def inwards() -> None:
        async for frame in tunnel.chunks():
            await worker.send(noted(frame))

    async def outwards() -> None:
        while True:
            await tunnel.send(noted(await worker.receive()))

    async def while_allowed() -> None:
        while True:
            await asyncio.sleep(_CHECK_S)
            check()

    async with starting as worker:
        await tunnel.tell(Ready())
        with suppress(TunnelCut):
            await race(inwards(), outwards(), while_allowed())

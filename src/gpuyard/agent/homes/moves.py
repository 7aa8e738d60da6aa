"""This server's part in moving a home, and the hub's other calls about homes."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from gpuyard.agent.edges import EdgeError, Engine
from gpuyard.agent.homes import jobs
from gpuyard.agent.homes.homes import Hold, Homes, require_ordinary
from gpuyard.agent.homes.jobs import OpenFolder
from gpuyard.agent.workloads.journal import Entry
from gpuyard.protocol.homes import (
    Checksum,
    EndMove,
    HomeOf,
    HomeRequest,
    KeepDeeds,
    MakeHome,
    MeasureContainers,
    MeasureHome,
    ReceiveHome,
    SendHome,
)
from gpuyard.protocol.tunnel import CHUNK_BYTES, Done, EndOfData, Ready, Tunnel
from gpuyard.shared.race import race

_SPARE_BYTES = 2**30
_GIB = 2**30
_USERS_WAIT_S = 5


class Moves:
    def __init__(self, homes: Homes, engine: Engine, entries: Callable[[], Iterable[Entry]]) -> None:
        self._homes = homes
        self._engine = engine
        self._entries = entries  # of the workloads that have a container
        self._ended: dict[str, asyncio.Event] = {}  # by move id
        self._parts: dict[str, asyncio.Lock] = {}  # by username; held while this server works on a move

    async def answer(self, request: HomeRequest) -> object:
        match request:
            case MakeHome():
                async with self._homes.use(request.home):
                    return None
            case MeasureHome():
                async with self._homes.opened(request.home) as home:
                    return int(await jobs.run(home, "measure", "gently" if request.gently else "now"))
            case MeasureContainers():
                return await self._measure_containers()
            case EndMove():
                await self._end(request)
            case KeepDeeds():
                await self._homes.keep_deeds(request.deeds)
        return None

    async def send(self, errand: SendHome, tunnel: Tunnel) -> None:
        name = errand.home.owner.username
        async with self._part_in(errand.move_id, errand.home) as ended:
            await self._homes.hold(name, Hold(move_id=errand.move_id, home=errand.home, arriving=False))
            await self._require_unused(name)
            async with self._homes.opened(errand.home) as home:
                await race(_send(home, tunnel), ended.wait())

    async def receive(self, errand: ReceiveHome, tunnel: Tunnel) -> None:
        name = errand.home.owner.username
        async with self._part_in(errand.move_id, errand.home) as ended:
            await self._make_way(errand.home, errand.size_bytes)
            await self._homes.hold(name, Hold(move_id=errand.move_id, home=errand.home, arriving=True))
            async with self._homes.opened(errand.home) as home:
                await race(_receive(home, tunnel), ended.wait())

    @asynccontextmanager
    async def _part_in(self, move_id: str, home: HomeOf) -> AsyncIterator[asyncio.Event]:
        require_ordinary(home.owner)  # the move's end renames what a hold names
        name = home.owner.username
        ended, lock = self._ended.setdefault(move_id, asyncio.Event()), self._parts.setdefault(name, asyncio.Lock())
        if not self._homes.storage.can_move:
            raise EdgeError("not-root", "The agents of both servers must run as root to move a home.")
        if ended.is_set() or lock.locked():
            raise EdgeError("home-moving", "That move has ended, or another is under way.")
        async with lock:
            yield ended

    async def _require_unused(self, name: str) -> None:
        for _ in range(10 * _USERS_WAIT_S):
            if not self._homes.users[name]:
                break
            await asyncio.sleep(0.1)
        else:
            raise EdgeError("home-in-use", "Files are being copied to or from the home.")
        for entry in list(self._entries()):
            made = entry.container
            if made and made.request.spec.home and made.request.spec.owner.username == name:
                container = await self._engine.container(made.id)
                if container and container.state == "running":
                    raise EdgeError("home-in-use", f"{entry.order.spec.name} is using the home.")

    async def _make_way(self, home: HomeOf, size_bytes: int) -> None:
        homes, is_local, name = self._homes, home.place.is_local, home.owner.username
        if home.place.path is not None:
            raise EdgeError("invalid-spec", "A home can move only into a root for homes.")
        if is_local:
            await homes.blocking(homes.local.prepare)
        path = await homes.path_of(home)
        free_bytes = await homes.blocking(lambda: shutil.disk_usage(path.parent).free, is_local=is_local)
        if size_bytes + _SPARE_BYTES > free_bytes:
            needed = f"{size_bytes / _GIB:,.1f} GiB, with 1 GiB to spare"
            raise EdgeError(
                "disk-full", f"The home needs {needed}, and the disk has {free_bytes / _GIB:,.1f} GiB free."
            )
        if is_local:
            await self._require_unused(name)
            # Such as a home that was given up while this server was away. It may hold files that exist nowhere else.
            await homes.blocking(lambda: homes.local.set_aside(name, for_good=True))
        elif await homes.blocking(lambda: os.path.lexists(path), is_local=False):
            raise EdgeError("home-exists", f"{path} exists already; an admin must rename it first.")

    async def _end(self, end: EndMove) -> None:
        homes, name = self._homes, end.username
        self._ended.setdefault(end.move_id, asyncio.Event()).set()
        async with self._parts.setdefault(name, asyncio.Lock()):
            hold = homes.holds.get(name)
            if hold is None or hold.move_id != end.move_id:
                return
            if end.moved is None:
                # It may be only a part. On a shared disk it may also be the home itself by now, so there it stays.
                if hold.arriving and hold.home.place.is_local:
                    await homes.blocking(lambda: homes.local.set_aside(name, for_good=True))
            elif hold.arriving and not end.moved:
                await self._discard(hold.home)
            elif hold.arriving:
                path = await homes.path_of(hold.home)
                if not await homes.blocking(path.exists, is_local=hold.home.place.is_local):
                    raise EdgeError("home-missing", f"The copy is missing from {path}.")
            elif end.moved:
                await homes.blocking(lambda: homes.local.set_aside(name, for_good=False))
            await homes.hold(name, None)

    async def _discard(self, home: HomeOf) -> None:
        if home.place.is_local:
            await self._homes.blocking(lambda: self._homes.local.discard(home.owner.username))
        else:
            await self._homes.in_root(home, "delete")

    async def _measure_containers(self) -> dict[str, int]:
        stored = await self._engine.stored()
        sizes = {}
        for entry in list(self._entries()):
            own_id = entry.container.id if entry.container else ""
            size_bytes = sum(max(0, each.size_bytes) for each in stored if each.container_id == own_id)
            if entry.saved_image_ids:  # what it wrote before it last changed GPUs
                size_bytes += await self._engine.reclaimable_bytes(entry.saved_image_ids)
            sizes[entry.order.workload_id] = size_bytes
        return sizes


async def _send(home: OpenFolder, tunnel: Tunnel) -> None:
    await tunnel.tell(Ready())
    async with jobs.started(home, "pack") as tar:
        assert tar.stdout
        while data := await tar.stdout.read(CHUNK_BYTES):
            await tunnel.send(data)
    await tunnel.tell(EndOfData())
    await tunnel.tell(Checksum(await jobs.run(home, "checksum")))
    await tunnel.next_frame()  # the close; one from this end could overtake what a slow target has yet to read


async def _receive(home: OpenFolder, tunnel: Tunnel) -> None:
    await tunnel.tell(Ready())
    async with jobs.started(home, "unpack") as tar:
        assert tar.stdin
        async for data in tunnel.chunks():
            tar.stdin.write(data)
            await tar.stdin.drain()
        tar.stdin.close()
    await jobs.run(home, "flush")
    if Checksum(await jobs.run(home, "checksum")) != await tunnel.expect(Checksum):
        raise EdgeError("copy-differs", "The copy's checksum differs from the home's.")
    await tunnel.tell(Done())

"""Carries out the moves in the database. Each step can be repeated, so a restart anywhere loses nothing."""

import asyncio
import logging
from dataclasses import dataclass

import msgspec
from sqlalchemy.orm import Session

from gpuyard.gateway.messages import job
from gpuyard.gpu.reading import Figure
from gpuyard.hub.errors import Conflict, Refusal
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.homes import moves, places
from gpuyard.hub.homes.sizes import MEASURE_TIMEOUT_S, note_size
from gpuyard.hub.homes.tables import HOMES, MOVES, Move
from gpuyard.hub.live.link import Link
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.protocol.homes import EndMove, HomeOf, MeasureHome, ReceiveHome, SendHome
from gpuyard.protocol.mounts import HomePlace
from gpuyard.shared.race import race

COPIES_AT_ONCE = 4
RETRY_S = 5
_END_TIMEOUT_S = 600

logger = logging.getLogger("gpuyard.hub")


@dataclass
class Progress:
    total_bytes: int | None = None
    done_bytes: int = 0


class Mover:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._copies = asyncio.Semaphore(COPIES_AT_ONCE)
        self.progress: dict[str, Progress] = {}  # by move id

    async def run(self) -> None:
        hub = self._hub
        with hub.bus.watching(MOVES) as changed:
            async with asyncio.TaskGroup() as group:
                tasks: dict[int, asyncio.Task[None]] = {}
                while True:
                    tasks = {number: task for number, task in tasks.items() if not task.done()}
                    for move in await hub.store.read(lambda db: db.scalars(places.UNFINISHED_MOVES).all()):
                        if move.number not in tasks:
                            tasks[move.number] = group.create_task(self._see_through(move.number))
                    await changed.wait()

    async def _see_through(self, number: int) -> None:
        move = await self._read(number)
        if move.state == "waiting":
            try:
                await race(self._copy(move), self._until_cancelled(number))
            except Refusal as refusal:
                await self._fail(number, str(refusal), quietly=refusal.code == "home-too-large")
            finally:
                self.progress.pop(move.id, None)
        elif move.state == "copying":
            await self._fail(number, "The hub was restarted during the copy.")
        if (await self._read(number)).state == "succeeded":
            await self._tell(number, "target_told")  # first: until it has answered, the source's copy is needed
        await asyncio.gather(self._tell(number, "source_told"), self._tell(number, "target_told"))

    async def _copy(self, move: Move) -> None:
        def begin(db: Session) -> None:
            if (row := db.get_one(Move, move.number)).state == "waiting":
                row.state = "copying"

        async with self._copies:
            await self._hub.store.write(begin)
            links = [self._hub.fleet.get(each).require_link() for each in (move.source_id, move.target_id)]
            await race(self._carry(move, links[0]), *map(_until_offline, links))
        await self._hub.store.write(lambda db: moves.succeed(db, self._hub.fleet, db.get_one(Move, move.number)))

    async def _carry(self, move: Move, source: Link) -> None:
        def carried(done_bytes: int) -> None:
            progress.done_bytes = done_bytes
            hub.bus.publish([HOMES])

        hub, progress = self._hub, self.progress.setdefault(move.id, Progress())
        home = HomeOf(owner=places.owner_of(move.user), place=HomePlace())
        size_bytes = await source.call(MeasureHome(home=home, gently=False), Figure, MEASURE_TIMEOUT_S)
        progress.total_bytes = size_bytes
        await hub.store.write(lambda db: note_size(db, move.user_id, size_bytes))
        if move.limit_bytes is not None and size_bytes > move.limit_bytes:
            raise Conflict("home-too-large", "It is too large to be moved unasked.")
        copy = msgspec.structs.replace(home, place=HomePlace(root=move.root, is_new=True))
        await hub.service(GatewayProcess).bridge(
            job(move.source_id, SendHome(move_id=move.id, home=home)),
            job(move.target_id, ReceiveHome(move_id=move.id, home=copy, size_bytes=size_bytes)),
            type(None),
            carried,
        )

    async def _until_cancelled(self, number: int) -> None:
        with self._hub.bus.watching(MOVES) as changed:
            while (await self._read(number)).state != "failed":
                await changed.wait()

    async def _tell(self, number: int, told: str) -> None:
        hub = self._hub
        with hub.bus.watching(Topic("servers"), MOVES) as changed:
            while not getattr(move := await self._read(number), told):
                to_target = told == "target_told"
                server = hub.fleet.find(move.target_id if to_target else move.source_id)
                try:
                    if server:
                        end = EndMove(move_id=move.id, username=move.user.username, moved=move.state == "succeeded")
                        await server.require_link().call(end, type(None), _END_TIMEOUT_S)
                    elif to_target and move.state == "succeeded":
                        await self._fail(number, "The other server was deleted.")
                    await hub.store.write(lambda db: setattr(db.get_one(Move, number), told, True))
                except Conflict as refusal:
                    if refusal.code == "home-missing":
                        await self._fail(number, str(refusal))
                    elif server and server.online:
                        logger.warning("%r cannot end the move of a home: %r", server.name, str(refusal))
                    await changed.wait(RETRY_S)

    async def _fail(self, number: int, why: str, *, quietly: bool = False) -> None:
        def fail(db: Session) -> None:
            if (move := db.get_one(Move, number)).state != "failed":
                moves.fail(db, self._hub.fleet, move, why, quietly=quietly)

        await self._hub.store.write(fail)

    async def _read(self, number: int) -> Move:
        return await self._hub.store.read(lambda db: db.get_one(Move, number))


async def _until_offline(link: Link) -> None:
    await link.closed.wait()
    raise Conflict("server-offline", "One of the two servers went offline during the copy.")


async def move_homes(hub: Hub) -> None:
    await hub.service(Mover).run()

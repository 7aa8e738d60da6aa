"""What servers have and the hub has no record of, as after an older backup was restored: moves, and second homes."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict
from gpuyard.hub.homes import places
from gpuyard.hub.homes.tables import HOMES, Home
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.notices.rules import tell_user
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.state import Hub
from gpuyard.hub.users.tables import User
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.homes import EndMove
from gpuyard.protocol.mounts import Storage

SECOND_HOME = "home-twice"
_GATHER_S = 0.5
_LOOK_AGAIN_S = 60
_END_TIMEOUT_S = 10


async def watch_for_strays(hub: Hub) -> None:
    settled: dict[str, object] = {}  # by server id
    with hub.bus.watching(HOMES) as changed:
        while True:
            # Taken before the database is read, or a move that begins meanwhile would pass for a forgotten one.
            news = {
                server: storage
                for server in hub.fleet.servers()
                if server.online and (storage := places.storage_of(server)) and _held(storage) != settled.get(server.id)
            }
            if news:
                forgotten, doubles = await hub.store.read(partial(_strays, news))
                if doubles:
                    await hub.store.write(partial(_tell_owners, doubles))
                await asyncio.gather(*(_end(*each) for each in forgotten))
                unsettled = {server for server, _ in forgotten}
                settled |= {server.id: _held(storage) for server, storage in news.items() if server not in unsettled}
            await asyncio.sleep(_GATHER_S)
            await changed.wait(_LOOK_AGAIN_S)


def _held(storage: Storage) -> object:
    return storage.local_homes, storage.moves


def _strays(news: Mapping[LiveServer, Storage], db: Session) -> tuple[list[tuple[LiveServer, EndMove]], dict[str, str]]:
    """The moves to end, and by user id, the name of a server that has a second home of theirs."""
    moves = db.scalars(places.UNFINISHED_MOVES).all()
    known, moving = {move.id for move in moves}, {move.user_id for move in moves}
    forgotten = [
        (server, EndMove(move_id=move_id, username=username, moved=None))
        for server, storage in news.items()
        for username, move_id in storage.moves.items()
        if move_id not in known
    ]
    recorded = select(User.username, User.id, Home.server_id).join(Home).where(Home.made, User.home_path.is_(None))
    homes = {home.username: home for home in db.execute(recorded) if home.id not in moving}
    doubles = {
        home.id: server.name
        for server, storage in news.items()
        for username in storage.local_homes
        if (home := homes.get(username)) and home.server_id != server.id
    }
    return forgotten, doubles


def _tell_owners(doubles: Mapping[str, str], db: Session) -> None:
    told = set(db.scalars(select(Notice.user_id).where(Notice.code == SECOND_HOME)))
    for user_id in doubles.keys() - told:
        detail = f"{doubles[user_id]} has another home of yours, which is not in use. An admin can get its files."
        tell_user(db, user_id, Problem(code=SECOND_HOME, detail=detail))


async def _end(server: LiveServer, end: EndMove) -> None:
    with suppress(Conflict):
        await server.require_link().call(end, type(None), _END_TIMEOUT_S)

"""Gives each server the hub's word that a home is there, for a hub that is restored from an older backup."""

import asyncio
from collections import defaultdict
from functools import partial
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from gpuyard.hub.backups.signatures import Deed, Signatures
from gpuyard.hub.errors import Refusal, StoreTrouble
from gpuyard.hub.homes import places
from gpuyard.hub.homes.tables import MOVES, PLACES, Home
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.hub.users.tables import User
from gpuyard.protocol.homes import KeepDeeds

_GATHER_S = 0.2
_TIMEOUT_S = 30
_RETRY_S = 60
_OWED = (
    select(Home.user_id, Home.server_id, Home.since, User.username, User.uid, User.created_at, Server.credential_digest)
    .select_from(Home)
    .join(User)
    .join(Server)
    .where(Home.made, ~Home.deed_given, Server.deleted_at.is_(None))
)


async def give_deeds(hub: Hub) -> None:
    giving: dict[str, asyncio.Task[None]] = {}  # by server id, so that one that does not answer holds up no other
    with hub.bus.watching(PLACES, MOVES, Topic("servers")) as changed:
        async with asyncio.TaskGroup() as group:
            while True:
                giving = {id_: task for id_, task in giving.items() if not task.done()}
                owed = await hub.store.read(_owed)
                for server_id, homes in owed.items():
                    if server_id not in giving and (server := hub.fleet.find(server_id)) and server.online:
                        giving[server_id] = group.create_task(_give(hub, server, homes))
                await asyncio.sleep(_GATHER_S)
                while {PLACES, MOVES}.isdisjoint(await changed.wait(_RETRY_S if owed else None)) and not owed:
                    pass


def _owed(db: Session) -> dict[str, list[Any]]:
    """None while a move can still be undone."""
    owed = defaultdict(list)
    if homes := db.execute(_OWED).all():
        moving = {move.user_id for move in db.scalars(places.UNFINISHED_MOVES) if move.closes_home}
        for home in homes:
            if home.user_id not in moving:
                owed[home.server_id].append(home)
    return owed


async def _give(hub: Hub, server: LiveServer, homes: list[Any]) -> None:
    signatures = Signatures(hub.vault, homes[0].credential_digest)
    deeds = {
        each.username: signatures.of_home(each.username, Deed(each.uid, each.since or each.created_at))
        for each in homes
    }
    try:
        await server.require_link().call(KeepDeeds(deeds=deeds), type(None), _TIMEOUT_S)
        await hub.store.write(partial(_note_given, homes))
    except (Refusal, StoreTrouble):
        if server.online:
            await asyncio.sleep(_RETRY_S)
    hub.bus.publish([PLACES])  # more may have come meanwhile


def _note_given(homes: list[Any], db: Session) -> None:
    for home in homes:
        unchanged = update(Home).filter_by(user_id=home.user_id, server_id=home.server_id, since=home.since)
        db.connection().execute(unchanged.values(deed_given=True))

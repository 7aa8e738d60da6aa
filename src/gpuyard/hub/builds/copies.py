"""Keeps the copies of own images right: who holds them, who awaits them, which must go, and which must be pushed."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.builds.carrying import TRANSFER_TIMEOUT_S, builds_in_use, supply
from gpuyard.hub.builds.settings import BuildSettings, login_to
from gpuyard.hub.builds.tables import OWN_IMAGES, Build, OwnImage
from gpuyard.hub.errors import Conflict
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import among
from gpuyard.protocol.builds import DropBuild, PushBuild, build_id_of
from gpuyard.protocol.link import Inventory

LOOK_AGAIN_S = 30
PAUSE_S = 0.25
DROP_TIMEOUT_S = 1800
DROP_AGAIN_S = 60
PUSH_AGAIN_S = 300
PUSHES_AT_ONCE = 2
_INVENTORIES = Topic("images")

Chore = Callable[[], Coroutine[Any, Any, None]]


class _Stock(NamedTuple):
    inventory: Inventory
    in_use: dict[str, bool]  # for each build that it holds, whether a container stands on it


class _Records(NamedTuple):
    builds: list[Build]  # those that count: new containers get them, or a server has them
    current_ids: set[str | None]
    needed_ids: set[str]
    repository: str


class Copies:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._stocks: WeakKeyDictionary[LiveServer, _Stock] = WeakKeyDictionary()
        self._pushes = asyncio.Semaphore(PUSHES_AT_ONCE)

    async def run(self) -> None:
        running: dict[tuple[str, ...], asyncio.Task[None]] = {}
        seen: object = None
        seen_at_s, topics = 0.0, set[Topic]()
        with self._hub.bus.watching(_INVENTORIES, OWN_IMAGES, BuildSettings.topic()) as changed:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    stocks = {each: stock for each in self._hub.fleet.servers() if (stock := self._stock_of(each))}
                    # A fleet sends inventories all the time, and few of them are worth reading every build for.
                    found = {each.id: (stock.in_use, stock.inventory.awaited_builds) for each, stock in stocks.items()}
                    if topics != {_INVENTORIES} or found != seen or time.monotonic() - seen_at_s >= LOOK_AGAIN_S:
                        seen, seen_at_s, due = found, time.monotonic(), await self._due(stocks)
                        for key, task in list(running.items()):
                            if key not in due or task.done():
                                running.pop(key).cancel()
                        running |= {key: tasks.create_task(work()) for key, work in due.items() if key not in running}
                    await asyncio.sleep(PAUSE_S)
                    topics = await changed.wait(LOOK_AGAIN_S)

    async def _due(self, stocks: dict[LiveServer, _Stock]) -> dict[tuple[str, ...], Chore]:
        hub = self._hub
        held: dict[str, list[LiveServer]] = {}
        due: dict[tuple[str, ...], Chore] = {}
        for server, stock in stocks.items():
            for build_id in stock.in_use:
                held.setdefault(build_id, []).append(server)
        awaited = any(stock.inventory.awaited_builds for stock in stocks.values())
        records = await hub.store.read(lambda db: _read_records(db, list(held), awaited=awaited))
        for server, stock in stocks.items():
            for build_id in records.needed_ids.intersection(stock.inventory.awaited_builds):
                due["supply", server.id, build_id] = partial(supply, hub, server, build_id)
        heard_from = {server.id for server in stocks}
        moved: dict[str, tuple[str, ...]] = {}
        # An image that the hub has never heard of is left alone: the hub may have been restored from a backup.
        for build in records.builds:
            holders = held.get(build.id, [])
            away = (each for each in build.holder_ids if each not in heard_from and hub.fleet.find(each))
            if build.state == "ready" and (ids := tuple(sorted([*away, *(s.id for s in holders)]))) != build.holder_ids:
                moved[build.id] = ids
            if build.id in records.current_ids:
                if holders and records.repository and build.pushed_to != records.repository:
                    due["push", build.id, records.repository] = partial(
                        self._push,
                        max(holders, key=lambda each: each.id == build.server_id),
                        build.id,
                        records.repository,
                    )
            elif build.state != "working" and build.id not in records.needed_ids:
                for server in holders:
                    if not stocks[server].in_use[build.id]:
                        due["drop", server.id, build.id] = partial(_drop, server, build.id)
        if moved:
            await hub.store.write(lambda db: _note_holders(db, moved))
        return due

    def _stock_of(self, server: LiveServer) -> _Stock | None:
        inventory = server.inventory
        if not (server.online and inventory and inventory.docker):
            return None
        stock = self._stocks.get(server)
        if stock is None or stock.inventory is not inventory:
            used = {container.image_id for container in inventory.containers}
            tagged = ((build_id_of(tag), image.id) for image in inventory.images if image.own for tag in image.tags)
            stock = self._stocks[server] = _Stock(inventory, {key: id_ in used for key, id_ in tagged if key})
        return stock

    async def _push(self, server: LiveServer, build_id: str, repository: str) -> None:
        hub, problem = self._hub, None
        try:
            async with self._pushes:
                login = await hub.store.read(lambda db: login_to(db, hub.vault, repository))
                request = PushBuild(build_id=build_id, repository=repository, login=login)
                await server.require_link().call(request, type(None), TRANSFER_TIMEOUT_S)
        except Conflict as refusal:
            problem = f"{server.name} could not push it to {repository}. {refusal}"[:2000]

        def note(db: Session) -> None:
            build = db.get_one(Build, build_id)
            build.pushed_to, build.push_problem = build.pushed_to if problem else repository, problem

        await hub.store.write(note)
        with hub.bus.watching(Topic("registries")) as mended:
            await mended.wait(PUSH_AGAIN_S)


def _read_records(db: Session, held_ids: list[str], *, awaited: bool) -> _Records:
    current = select(OwnImage.current_id).where(OwnImage.current_id.is_not(None))
    builds = list(db.scalars(select(Build).where(Build.id.in_(current) | among(Build.id, held_ids))))
    if not builds and not awaited:
        return _Records([], set(), set(), "")
    return _Records(builds, set(db.scalars(current)), builds_in_use(db), BuildSettings.read(db).repository)


def _note_holders(db: Session, holder_ids: dict[str, tuple[str, ...]]) -> None:
    for build_id, ids in holder_ids.items():
        db.get_one(Build, build_id).holder_ids = ids


async def _drop(server: LiveServer, build_id: str) -> None:
    with suppress(Conflict):
        await server.require_link().call(DropBuild(build_id=build_id), type(None), DROP_TIMEOUT_S)
    await asyncio.sleep(DROP_AGAIN_S)


async def keep_copies(hub: Hub) -> None:
    await Copies(hub).run()

"""Keeps a watch on each BMC and a runner for each operation, as the database says, and each server's status true."""

import asyncio
import logging
import threading
from collections.abc import Collection, Coroutine, Mapping
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.live.alike import shared
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.power.methods import agent_obeys
from gpuyard.hub.power.records import PowerRecord, load_records
from gpuyard.hub.power.runner import Runner
from gpuyard.hub.power.status import PowerAction
from gpuyard.hub.power.tables import BmcSetting, Operation, Sleep, WakeSetting
from gpuyard.hub.power.transitions import end_sleep, move
from gpuyard.hub.power.verdict import power_status
from gpuyard.hub.power.watch import BmcWatch
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import ROOM, Topic, now
from gpuyard.power.bmc import Bmcs

logger = logging.getLogger("gpuyard.hub")
NOTHING = PowerRecord()
MOST_POLLS_AT_ONCE = 32
CATCH_UP_S = 12  # two of IPMI's gaps
LOG_OUT_S = 2


class Switchboard:
    def __init__(self, hub: Hub) -> None:
        self.bmcs = Bmcs()
        self._hub = hub
        self._started_at = now()
        self._status_lock = threading.Lock()  # the writer's thread sets statuses too
        self._poll_slots = asyncio.Semaphore(MOST_POLLS_AT_ONCE)
        self._watches: dict[str, tuple[BmcWatch, asyncio.Task[None]]] = {}
        self._runners: dict[str, asyncio.Task[None]] = {}
        self._online: set[str] = set()
        self._links: Mapping[str, object] = {}
        self._records = hub.store.read_here(lambda db: load_records(db, db.scalars(select(Server.id)).all()))
        hub.store.observe(self._follow)

    def record(self, server_id: str) -> PowerRecord:
        return self._records.get(server_id, NOTHING)

    def sharing(self, setting: BmcSetting) -> list[LiveServer]:
        """The other servers that have this BMC. An address that was pasted twice would switch the wrong one."""
        ids = [id for id, record in self._records.items() if record.bmc and setting.switches_the_same_as(record.bmc)]
        return [server for id in ids if id != setting.server_id and (server := self._hub.fleet.find(id))]

    def watch(self, server_id: str) -> BmcWatch | None:
        """Call it on the event loop."""
        setting, (watch, polling) = self.record(server_id).bmc, self._watches.get(server_id, (None, None))
        if watch and polling and (setting is None or setting.revision != watch.setting.revision or polling.done()):
            del self._watches[server_id]
            polling.cancel()
            if watch.bmc:
                watch.bmc.log_out()
            watch = None
        if setting and watch is None:
            watch = BmcWatch(self._hub, self.bmcs, setting, partial(self._restate, [server_id]))
            self._watches[server_id] = watch, _start(watch.poll(self._poll_slots, self._watches.__len__))
        return watch

    async def catch_up(self, server_id: str, next_action: PowerAction | None = None) -> None:
        """A BMC can be done seconds before the hub may ask it again, and the next request should not fail for that."""
        operation = self.record(server_id).under_way
        if operation is None or operation.method not in ("ipmi", "redfish") or operation.state == "draining":
            return
        if operation.action == next_action:  # a second click must not become a second reboot
            return
        with self._hub.bus.watching(Topic("power", server_id)) as changed, suppress(TimeoutError):
            async with asyncio.timeout(CATCH_UP_S):
                while self.record(server_id).under_way:
                    await changed.wait()

    async def run(self) -> None:
        try:
            with self._hub.bus.watching(Topic("power"), Topic("servers")) as changed:
                while True:
                    await self._tend()
                    await asyncio.sleep(0.1)  # so that a burst of changes makes one round
                    await changed.wait(1)
        finally:
            if self._hub.stopping.is_set():
                await self._close()

    async def _tend(self) -> None:
        servers = {server.id: server for server in self._hub.fleet.with_agents()}
        records = self._records
        if deleted := [id for id in records if not self._hub.fleet.find(id)]:
            await self._hub.store.write(lambda db: _forget(db, deleted))
        online = {id for id, server in servers.items() if server.online}
        for id in {*records, *self._watches}:
            if (watch := self.watch(id)) and (id in online) != (id in self._online):
                watch.hurry()
        self._online = online
        under_way = {each.id: each for record in self._records.values() if (each := record.under_way)}
        for id, task in list(self._runners.items()):
            if id not in under_way:
                self._runners.pop(id).cancel()
            elif task.done():  # the database failed it, so it goes on as after a restart
                self._runners[id] = self._run(under_way[id], servers.get(under_way[id].server_id), resumed=True)
        for id in under_way.keys() - self._runners.keys():
            operation = under_way[id]
            self._runners[id] = self._run(
                operation, self._hub.fleet.find(operation.server_id), resumed=operation.created_at < self._started_at
            )
        # Without a record, a status changes only with the link.
        links = {id: (server.online, agent_obeys(server), server.power) for id, server in servers.items()}
        self._restate([id for id in servers if id in self._records or links[id] != self._links.get(id)])
        self._links = links

    def _run(self, operation: Operation, server: LiveServer | None, *, resumed: bool) -> asyncio.Task[None]:
        async def run() -> None:
            if server:
                record, watch = partial(self.record, server.id), partial(self.watch, server.id)
                await Runner(self._hub, server, operation, record, watch).run(resumed=resumed)

        return _start(run())

    def _follow(self, topics: set[Topic]) -> None:
        """Before the next transaction, so that the scheduler never places work on a server that is going down."""
        if ids := {topic.id for topic in topics if topic.name == "power" and topic.id}:
            fresh = self._hub.store.read_here(lambda db: load_records(db, ids))
            self._records = {id: record for id, record in self._records.items() if id not in ids} | fresh
            self._restate(ids)

    def _restate(self, server_ids: Collection[str]) -> None:
        topics, at = set(), now()
        with self._status_lock:
            for server in filter(None, map(self._hub.fleet.find, server_ids)):
                record, (watch, _) = self.record(server.id), self._watches.get(server.id, (None, None))
                if watch and record.bmc and watch.setting.revision == record.bmc.revision:
                    status = power_status(server, record, watch.state, watch.problem, at)
                else:
                    status = power_status(server, record, None, None, at)
                if status != server.power:
                    topics |= {Topic("servers"), ROOM} if status.closed != server.power.closed else {Topic("servers")}
                    server.power = shared(status)
        if topics:
            self._hub.bus.publish(topics)

    async def _close(self) -> None:
        tasks = [*self._runners.values(), *(polling for _, polling in self._watches.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if leaving := [watch.bmc.log_out() for watch, _ in self._watches.values() if watch.bmc]:
            await asyncio.to_thread(wait, leaving, LOG_OUT_S)


async def switch_servers(hub: Hub) -> None:
    await hub.service(Switchboard).run()


def _start(job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    async def logged() -> None:
        try:
            await job
        except Exception:
            logger.exception("A power task failed, and is tried again in a minute")
            await asyncio.sleep(60)

    task = asyncio.create_task(logged())
    task.add_done_callback(lambda _: job.close())  # it may be cancelled before it starts
    return task


def _forget(db: Session, server_ids: list[str]) -> None:
    for operation in db.scalars(select(Operation).where(Operation.server_id.in_(server_ids))).all():
        move(db, operation, "cancelled", "The server was deleted.")
        db.delete(operation)
    for sleep in db.scalars(select(Sleep).where(Sleep.server_id.in_(server_ids), Sleep.ended_at.is_(None))).all():
        end_sleep(sleep, now())
    for table in (BmcSetting, WakeSetting):
        for setting in db.scalars(select(table).where(table.server_id.in_(server_ids))).all():
            db.delete(setting)

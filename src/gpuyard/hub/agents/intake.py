"""Takes an agent's messages: figures go to memory, and only what must last goes to the database."""

import asyncio
from contextlib import suppress
from operator import attrgetter

import msgspec
from sqlalchemy.orm import Session

from gpuyard.hub.agents.allowance import allowance_of
from gpuyard.hub.agents.arrears import Arrears
from gpuyard.hub.errors import StoreTrouble
from gpuyard.hub.gangs.topics import GANGS
from gpuyard.hub.health.xids import tell_xids, untold_xids
from gpuyard.hub.images.misplaced import note_misplaced, place_again
from gpuyard.hub.ledger.rules import GpuIdentity, identities, take_stock
from gpuyard.hub.live.alike import with_shared_findings
from gpuyard.hub.live.link import Link
from gpuyard.hub.live.records import ServerRecord
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.load.idle import take_activities
from gpuyard.hub.results.collector import Collector
from gpuyard.hub.servers.rules import came_online, went_offline
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import ROOM, Topic, now
from gpuyard.hub.workloads.reports import take_statuses
from gpuyard.protocol import bounds
from gpuyard.protocol.link import Activities, Checkup, FromAgent, Hello, Inventory, Reply, Report, Statuses
from gpuyard.protocol.load import Activity, News
from gpuyard.protocol.workloads import WorkloadStatus

_XIDS = attrgetter("xids")
_PRESENCE = (*map(Topic, ("servers", "tasks", "containers", "images", "homes", "folders")), ROOM)


class Intake:
    def __init__(self, hub: Hub, server: LiveServer, hello: Hello) -> None:
        self.server = server
        self.has_statuses = asyncio.Event()
        self.allowance = allowance_of(hub, server)
        self._hub = hub
        self._hello = hello
        self._awaited: set[type] = {Report, Inventory, Statuses}
        self._stock: list[GpuIdentity] | None = None
        self._room: int | None = None  # with the last report that was taken in full
        self._stored: set[WorkloadStatus] = set()
        self._own_ids: set[str] = set()  # of the workloads that it lists, those that the hub has placed there
        self._news: set[News] = set()
        self._collector = Collector(hub, server.id)
        self._arrears = Arrears()
        if server.hello is None:  # on a later link, a write of the last one could still be under way
            self._begin_from(server.record)
        server.hello = hello

    def _begin_from(self, record: ServerRecord) -> None:
        """So that a restarted hub does not store again all that its whole fleet is running."""
        self._stock = [
            GpuIdentity(gpu.uuid, gpu.index, gpu.name, gpu.memory_total_mib, gpu.health, gpu.mode)
            for gpu in record.gpus.values()
        ]
        self._stored = {holding.running_status for holding in record.holdings if holding.running_status}
        self._own_ids = {status.workload_id for status in self._stored}

    def take_figures(self, report: Report) -> bool:
        """Takes a report in which nothing else is new, as in nearly all. Any other is for `take`."""
        server = self.server
        if self._awaited or self._arrears or any(map(_XIDS, report.gpus)):
            return False
        if not (room := server.room_with(report)) == self._room == server.room:
            return False
        server.take_report(report, room)
        server.heard_at = now()
        return True

    async def take(self, message: FromAgent, link: Link) -> None:
        await self._arrears.catch_up()
        await self._arrears.attempt(type(message), lambda: self._take(message, link))
        if self._awaited:
            self._awaited.discard(type(message))
            if self._awaited:
                return
            self.server.is_arriving = self.server.record.last_online_at is None
            try:
                await self._arrears.attempt(Hello, self._store_hello)
                self.server.online = True
            finally:
                self.server.is_arriving = False
            self._hub.bus.publish(_PRESENCE)
        self.server.heard_at = now()

    async def _store_hello(self) -> None:
        await self._hub.store.write_shared(lambda db: came_online(db, self.server.record, self._hello))

    async def _take(self, message: FromAgent, link: Link) -> None:
        match message:
            case Report():
                await self._take_report(message)
            case Inventory():
                self._take_inventory(message)
            case Statuses():
                await self._take_statuses(message)
            case Checkup():
                self.allowance.require_each("checks", (finding.check for finding in message.findings))
                self.server.checkup = with_shared_findings(message)
                self._hub.bus.publish([Topic("checkups"), ROOM])
            case Activities(workloads=activities) if activities or _has_idle_warnings(self.server.record):
                await self._take_activities(activities)
            case Reply():
                link.take(message)

    def follow_adopted(self, workload_ids: set[str]) -> None:
        """Their statuses came while the hub did not know them."""
        self._own_ids |= workload_ids
        self._collector.follow(tuple(each for id_, each in self.server.work.statuses.items() if id_ in self._own_ids))

    async def end(self, why: str) -> None:
        server = self.server
        self._collector.close()
        if server.online:
            server.online = False
            self._hub.bus.publish(_PRESENCE)
            if not self._hub.stopping.is_set():  # then it is the hub that goes, and it logs that once
                with suppress(StoreTrouble):
                    await self._hub.store.write_shared(
                        lambda db: went_offline(db, server.id, server.heard_at or now(), why)
                    )

    async def _take_report(self, report: Report) -> None:
        server = self.server
        stock = identities(report.gpus)
        if len(stock) < len(report.gpus):
            self.allowance.require_each("GPUs", (gpu.index for gpu in report.gpus if not gpu.uuid))
        if stock != self._stock:
            bounds.check(report)
            self.allowance.require_each("GPUs", ((gpu.uuid, gpu.name) for gpu in stock))
            await self._hub.store.write_shared(lambda db: take_stock(db, server.id, stock))
            self._stock = stock
        before, self._room = server.room, server.room_with(report)
        server.take_report(report, self._room)
        if self._room != before:
            self._hub.bus.publish([ROOM])
        if (xids := untold_xids(server, report)) and self.allowance.admits("notices", len(xids)):
            bounds.check(report)
            await self._hub.store.write(lambda db: tell_xids(db, server, xids))

    async def _take_activities(self, activities: tuple[Activity, ...]) -> None:
        news = {each for activity in activities for each in activity.news}
        if self.allowance.admits("notices", len(news - self._news)):
            self._news = news
        else:
            activities = tuple(msgspec.structs.replace(activity, news=()) for activity in activities)
        await self._hub.store.write_shared(lambda db: take_activities(db, self.server.id, activities))

    def _take_inventory(self, inventory: Inventory) -> None:
        before = self.server.inventory
        self.server.take_inventory(inventory)
        if before is None or before.storage != inventory.storage:
            self._hub.bus.publish([Topic("homes"), Topic("folders")])
        self._hub.bus.publish([Topic("images"), ROOM])

    def _store_statuses(self, db: Session, news: set[WorkloadStatus]) -> set[str]:
        misplaced = note_misplaced(db, self._hub.fleet, self.server.id, news)
        taken = take_statuses(db, self.server.id, news, self.server.clock_ahead_s)
        self.allowance.require("adopted runs", taken.adopted_count)
        place_again(db, misplaced)
        return taken.own_ids

    async def _take_statuses(self, statuses: Statuses) -> None:
        self.server.take_statuses(statuses)
        lasting = {_lasting(status): status for status in statuses.workloads}
        if news := {lasting[each] for each in lasting.keys() - self._stored}:
            self._own_ids |= await self._hub.store.write(lambda db: self._store_statuses(db, news))
        if any(status.gang_step for status in news):
            self._hub.bus.publish([GANGS])
        self._stored = set(lasting)
        self._own_ids.intersection_update(self.server.work.statuses)
        self._collector.follow(tuple(status for status in statuses.workloads if status.workload_id in self._own_ids))
        self.has_statuses.set()
        self._hub.bus.publish([Topic("containers"), ROOM] if news else [Topic("containers")])


def _lasting(status: WorkloadStatus) -> WorkloadStatus:
    """The start of running work is stored on the hub's clock, so it would never match its agent's."""
    started_at = None if status.phase == "running" else status.started_at
    return msgspec.structs.replace(status, pull=None, has_log=False, started_at=started_at)


def _has_idle_warnings(record: ServerRecord) -> bool:
    return any(holding.idle_stop_at for holding in record.holdings)

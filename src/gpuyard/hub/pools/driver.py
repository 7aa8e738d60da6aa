"""Does for a cluster what an agent does for a server: it makes the hub's orders so, and tells what came of them.

Watches and commits only mark what has changed. Each round then reads the orders, judges those Jobs and Pods, stores
their statuses, and begins the acts that follow, which run beside later rounds.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict, StoreTrouble
from gpuyard.hub.images.misplaced import note_misplaced
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.pools import moving, reach
from gpuyard.hub.pools.acting import JournalRefused, Performer
from gpuyard.hub.pools.book import Book, Run, Unit
from gpuyard.hub.pools.judging import Act, Judge, Judgement, Sweep
from gpuyard.hub.pools.pools import LivePool, Pools
from gpuyard.hub.pools.recall import Recall
from gpuyard.hub.pools.schemas import Status
from gpuyard.hub.pools.servers import PoolServers
from gpuyard.hub.pools.showing import Shown
from gpuyard.hub.pools.tables import POOLS
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import ROOM, Topic, now
from gpuyard.hub.workloads.reports import take_statuses
from gpuyard.kube import fate
from gpuyard.kube.api import ApiError
from gpuyard.kube.cluster import Cluster
from gpuyard.kube.seen import Pod
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import ENDED, WorkloadStatus
from gpuyard.shared.race import race

logger = logging.getLogger("gpuyard.hub")

PATIENCE_S = 10.0  # with a cluster that does not answer; then its nodes are offline
ACTS_AT_ONCE = 16
UNITS_AT_ONCE = 100  # in one round, and so in one transaction
RETRY = timedelta(seconds=2)
JOURNAL_RETRY = timedelta(minutes=1)  # thousands of Jobs may wait for it
_HEARD_EVERY = timedelta(seconds=5)  # usage and history take a server that was not heard lately for offline


class Driver:
    def __init__(self, hub: Hub, pool: LivePool) -> None:
        self._hub, self._pool, self._setup = hub, pool, pool.setup
        self._book = pool.book = Book(pool.id)
        self._servers, self._shown = PoolServers(hub, pool), Shown(hub)
        self._nodes: set[str] = set(pool.server_ids)  # these two have changed
        self._launches: set[str] = set()
        self._due: dict[str, datetime] = {}  # by launch
        self._acted: list[Unit] = []
        self._acting = 0
        self._unrecorded: dict[str, str] = {}  # by launch, why the journal lacks it
        self._slots = asyncio.Semaphore(ACTS_AT_ONCE)
        self._in_touch_since: datetime | None = None
        self._away_since = now()
        self._heard_at = now()

    def node_changed(self, name: str) -> None:
        self._nodes.add(name)
        self._book.changed.set()

    def launch_changed(self, name: str) -> None:
        self._launches.add(name)
        self._book.changed.set()

    def pod_changed(self, pod: Pod, is_gone: bool) -> None:
        unit = self._book.unit(pod.metadata.labels.launch or "")
        # The first end counts: to delete a pod that has finished changes nothing. Of one that went unseen, ask its Job.
        if (is_gone and pod.is_deleted) or fate.is_over(pod):
            unit.endings.setdefault((pod.metadata.labels.attempt, pod.rank), pod)
        self.launch_changed(unit.name)

    async def run(self) -> None:
        pool = self._pool
        try:
            cluster = pool.cluster = Cluster(pool.api, pool.id, pool.namespace, pool.settings, self)
        except Conflict as error:
            await self._lose_touch(f"{error} Give the pool its kubeconfig again.")
            raise
        self._take_runs(set(), await self._hub.store.read(partial(self._book.read, ids=None)))
        try:
            async with asyncio.TaskGroup() as self._tasks:
                await race(cluster.watch(self._book.changed.set), self._rounds(cluster))
        finally:
            self._shown.close()

    async def _rounds(self, cluster: Cluster) -> None:
        recall = await Recall.if_due(self._hub, self._pool, cluster)
        while True:
            self._book.changed.clear()
            wake_at = now() + (_HEARD_EVERY if cluster.is_current and not recall else RETRY / 4)
            try:
                if not cluster.is_current:
                    await self._wait_for(cluster)
                elif recall:
                    await self._read_orders()
                    await self._follow_nodes(cluster)
                    await recall.take_ended()
                    await self._round(cluster, is_recalling=True)
                    if not (self._acting or self._launches):
                        await recall.take_present()
                        recall = None
                        self._launches.update(self._book.units)
                else:
                    await self._round(cluster)
                    wake_at = min([wake_at, *self._due.values()])
            except (ApiError, StoreTrouble) as error:
                logger.warning("The pool %r waits. %s", self._pool.name, error)
                self._book.outdate(self._book.runs)
                self._nodes.update(cluster.machines, self._pool.server_ids)
                await asyncio.sleep(RETRY.total_seconds())
            if not (self._launches and cluster.is_current):
                with suppress(TimeoutError):
                    async with asyncio.timeout((wake_at - now()).total_seconds()):
                        await self._book.changed.wait()
            await asyncio.sleep(0)

    async def _wait_for(self, cluster: Cluster) -> None:
        if self._in_touch_since:
            self._in_touch_since, self._away_since = None, now()
        is_late = (now() - self._away_since).total_seconds() >= PATIENCE_S
        if cluster.problem and (is_late or self._pool.status != "online"):
            await self._lose_touch(cluster.problem)

    async def _lose_touch(self, why: str) -> None:
        if (self._pool.status, self._pool.problem, self._pool.tried) != ("offline", why, self._setup):
            self._servers.lose_touch(f"Its pool, {self._pool.name}, is offline. {why}")
            await self._announce("offline", why)

    async def _announce(self, status: Status, problem: str | None) -> None:
        pool, before = self._pool, self._pool.status
        pool.status, pool.problem, pool.tried = status, problem, self._setup
        self._hub.bus.publish([POOLS])
        if status != before:
            target = Target("pool", pool.id, pool.name)
            await self._hub.store.write(lambda db: record_event(db, f"pool.{status}", target, problem))

    async def _read_orders(self) -> None:
        # Before the read, so that no unit is judged by orders that are older than its last act.
        acted, self._acted = self._acted, []
        for unit in acted:
            unit.is_busy, self._acting = False, self._acting - 1
            self._book.outdate(run.id for run in unit.runs.values())
            self._launches.add(unit.name)
        if ids := self._book.take_outdated():
            try:
                self._take_runs(ids, await self._hub.store.read(partial(self._book.read, ids=ids)))
            except StoreTrouble:
                self._book.outdate(ids)
                raise

    def _take_runs(self, ids: set[str], runs: list[Run]) -> None:
        for run in self._book.replace(ids, runs):
            self._launches.add(run.launch)
            if node := self._hub.fleet.find(run.server_id):
                self._nodes.add(node.record.node_name or "")
        for id_ in ids - self._book.runs.keys():
            self._shown.drop(id_)

    async def _follow_nodes(self, cluster: Cluster) -> None:
        if is_back := self._in_touch_since is None:
            self._in_touch_since = now()
            self._nodes.update(cluster.machines, self._pool.server_ids)
        names, self._nodes = self._nodes, set()
        await self._servers.follow(cluster, names)
        problem = next(iter(self._unrecorded.values()), None)
        if is_back or problem != self._pool.problem:
            await self._announce("online", problem)
        if now() - self._heard_at >= _HEARD_EVERY:
            self._heard_at = now()
            self._servers.note_heard()

    async def _round(self, cluster: Cluster, *, is_recalling: bool = False) -> None:
        await self._read_orders()
        await self._follow_nodes(cluster)
        at = now()
        self._launches.update(name for name, due_at in self._due.items() if due_at <= at)
        judged: dict[Unit, Judgement] = {}
        while self._launches and len(judged) < UNITS_AT_ONCE:
            unit = self._book.unit(self._launches.pop())
            self._due.pop(unit.name, None)
            if not (unit.runs or unit.is_busy or unit.name in cluster.jobs or unit.name in cluster.pods):
                del self._book.units[unit.name]
            elif not unit.is_busy:
                judged[unit] = Judge(unit, cluster, self._pool.settings, at, self._in_touch_since or at).judge()
        for unit, judgement in judged.items():
            if judgement.due_at:
                self._due[unit.name] = judgement.due_at
            if acts := [act for act in judgement.acts if not (is_recalling and isinstance(act, Sweep))]:
                unit.is_busy, self._acting = True, self._acting + 1
                self._tasks.create_task(self._act(Performer(self._hub, self._pool, cluster, unit), unit, acts))
        await self._store(cluster, judged)
        self._shown.publish()

    async def _act(self, performer: Performer, unit: Unit, acts: list[Act]) -> None:
        try:
            async with self._slots:
                for act in acts:
                    await performer.carry_out(act)
            unit.complaint = None
            self._unrecorded.pop(unit.name, None)
        except JournalRefused as error:
            self._unrecorded[unit.name], unit.rests_until = str(error), now() + JOURNAL_RETRY
        except (ApiError, StoreTrouble) as error:
            unit.complaint, unit.rests_until = Problem(code=fate.code_of(str(error)), detail=str(error)), now() + RETRY
        self._acted.append(unit)
        self._book.changed.set()

    async def _store(self, cluster: Cluster, judged: Mapping[Unit, Judgement]) -> None:
        told: dict[str, tuple[Unit, Run, WorkloadStatus]] = {}
        news: dict[str, WorkloadStatus] = {}
        moves: dict[str, str] = {}
        for unit, judgement in judged.items():
            for id_, status in judgement.statuses.items():
                run = self._book.runs[id_]
                status = reach.with_files(status, unit.pod_in(cluster, run.rank), run.spec) if run.spec.task else status
                told[id_] = unit, run, status
                if status != unit.stored.get(id_) and not _is_known(run, status):
                    news[id_] = status
                if (node := self._pool.node_named(judgement.nodes.get(id_))) and node.id != run.server_id:
                    moves[id_] = node.id
        places = {id_: run.server_id for id_, (_, run, _) in told.items()}
        if news or moves:
            bound_ids = {
                holding.workload_id
                for target in filter(None, map(self._hub.fleet.find, set(moves.values())))
                for holding in target.record.holdings
                if holding.started_at or ((pod := self._pool.pod_of(holding.workload_id)) and pod.spec.node_name)
            }
            places = await self._hub.store.write(
                partial(_store, self._hub.fleet, self._pool.id, places, news, moves, bound_ids)
            )
            self._hub.bus.publish([Topic("containers"), ROOM])
        for id_, (unit, _, status) in told.items():
            unit.stored[id_] = status
            self._shown.put(places[id_], status)
            if moves.get(id_, places[id_]) != places[id_]:
                self._due[unit.name] = now() + RETRY


def _is_known(run: Run, status: WorkloadStatus) -> bool:
    """So that a restarted hub does not store again all that is running."""
    return (run.state, run.reason_code, status.problem) == (status.phase, None, None) and status.phase != "stopping"


def _store(
    fleet: Fleet,
    pool_id: str,
    places: dict[str, str],
    news: dict[str, WorkloadStatus],
    moves: dict[str, str],
    bound_ids: set[str],
    db: Session,
) -> dict[str, str]:
    """Ends come first, as they free the slots that the moves may need."""

    def take(statuses: list[WorkloadStatus]) -> None:
        by_server: defaultdict[str, list[WorkloadStatus]] = defaultdict(list)
        for status in statuses:
            by_server[places[status.workload_id]].append(status)
        for server_id, some in by_server.items():
            note_misplaced(db, fleet, server_id, some)  # only tasks, which queue their next runs themselves
            take_statuses(db, server_id, some, 0)

    ended = {id_: status for id_, status in news.items() if status.phase in ENDED}
    if late := {id_: server_id for id_, server_id in moves.items() if id_ in ended}:
        moving.note_places(db, late)
        places = places | late
    take(list(ended.values()))
    if early := {id_: server_id for id_, server_id in moves.items() if id_ not in ended}:
        places = places | moving.settle(db, pool_id, early, bound_ids)
    take([status for id_, status in news.items() if id_ not in ended])
    return places


async def drive_pools(hub: Hub) -> None:
    await hub.service(Pools).serve(lambda hub, pool: Driver(hub, pool).run())

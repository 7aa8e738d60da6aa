"""The pools as they are now, and the chore that keeps a driver going for each."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from gpuyard.hub.errors import Conflict, StoreTrouble
from gpuyard.hub.health.troubles import THE_HUB, Trouble, troubles_of
from gpuyard.hub.pools import rules
from gpuyard.hub.pools.book import Book
from gpuyard.hub.pools.node import LiveNode
from gpuyard.hub.pools.schemas import Status
from gpuyard.hub.pools.tables import POOLS, PRESENT, Pool
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic
from gpuyard.kube.api import Api
from gpuyard.kube.cluster import Cluster
from gpuyard.kube.credentials import Credentials
from gpuyard.kube.launch import Settings
from gpuyard.kube.seen import Pod

logger = logging.getLogger("gpuyard.hub")

RETRY_S = 5


class LivePool:
    def __init__(self, hub: Hub, row: Pool) -> None:
        self._hub, self.row = hub, row
        self.id, self.namespace = row.id, row.namespace
        self.status: Status = "connecting"
        self.problem: str | None = None
        self.tried: object = None  # the `setup` of which `status` tells
        self.server_ids: dict[str, str] = {}  # by node
        self.book = Book(row.id)
        self.cluster: Cluster | None = None
        self._api: Api | None = None

    @property
    def name(self) -> str:
        return self.row.name

    @property
    def settings(self) -> Settings:
        return self.row.settings

    @property
    def setup(self) -> object:
        return self.row.sealed_credentials, self.row.settings

    @property
    def has_tried(self) -> bool:
        return self.tried == self.setup

    @property
    def trouble(self) -> Trouble | None:
        """Where it has no node to say so."""
        if self.status != "offline" or any(map(troubles_of, self.nodes())):
            return None
        return Trouble(
            key=f"{self.id}/pool",
            kind="pool",
            server_id=THE_HUB,
            server_name=self.name,
            cause=f"The pool {self.name} is offline. {self.problem}",
            cure="Check its API server and kubeconfig.",
        )

    @property
    def credentials(self) -> Credentials:
        """Raises Conflict where the hub has lost its key."""
        return rules.unseal(self._hub.vault, self.row.sealed_credentials)

    @property
    def api(self) -> Api:
        """Do not keep it: it is closed when the pool is changed."""
        self._api = self._api or self.new_api()
        return self._api

    def new_api(self) -> Api:
        return Api(self.credentials)

    async def disconnect(self) -> None:
        api, self._api = self._api, None
        if api:
            await api.close()

    def node_named(self, name: str | None) -> LiveNode | None:
        node = self._hub.fleet.find(self.server_ids.get(name or ""))
        return node if isinstance(node, LiveNode) else None

    def nodes(self) -> list[LiveNode]:
        return list(filter(None, map(self.node_named, list(self.server_ids))))  # readers' threads call it too

    def pod_of(self, workload_id: str) -> Pod | None:
        """Of its latest attempt, for as long as the cluster has it."""
        run = self.book.runs.get(workload_id)
        return self.book.units[run.launch].pod_in(self.cluster, run.rank) if run and self.cluster else None


Drive = Callable[[Hub, LivePool], Coroutine[Any, Any, None]]


class Pools:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._loop = hub, asyncio.get_running_loop()
        self._pools: dict[str, LivePool] = {}  # replaced whole, by the writer's thread
        self._reload()
        hub.store.observe(self._follow, first=True)

    def all(self) -> list[LivePool]:
        return list(self._pools.values())

    def find(self, pool_id: str | None) -> LivePool | None:
        return self._pools.get(pool_id or "")

    def get(self, pool_id: str | None) -> LivePool:
        if pool := self.find(pool_id):
            return pool
        raise rules.no_such_pool()

    def _reload(self) -> None:
        rows = self._hub.store.read_here(lambda db: db.scalars(PRESENT).all())
        pools = {row.id: self._pools.get(row.id) or LivePool(self._hub, row) for row in rows}
        for row in rows:
            pools[row.id].row = row
        self._pools = pools

    def _follow(self, topics: set[Topic]) -> None:
        if POOLS in topics:
            self._reload()
        if self._pools and (ids := {id_ for name, id_ in topics if name == "workload" and id_}):
            for pool in self._pools.values():
                self._loop.call_soon_threadsafe(pool.book.outdate, ids)

    async def serve(self, drive: Drive) -> None:
        running: dict[str, tuple[object, asyncio.Task[None]]] = {}
        with self._hub.bus.watching(POOLS) as changed:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    for id_, (setup, task) in list(running.items()):
                        if (pool := self.find(id_)) is None or pool.setup != setup:
                            running.pop(id_)[1].cancel()
                            await asyncio.wait([task])
                    for pool in self.all():
                        if pool.id not in running:
                            running[pool.id] = pool.setup, tasks.create_task(self._keep(drive, pool))
                    await changed.wait()

    async def _keep(self, drive: Drive, pool: LivePool) -> None:
        """One pool's fault must not end the others."""
        while True:
            try:
                await drive(self._hub, pool)
            except (Conflict, StoreTrouble) as error:
                logger.warning("The pool %r waits. %s", pool.name, error)
            except Exception:
                logger.exception("The pool %r failed, and is tried again in %d s", pool.name, RETRY_S)
            finally:
                await pool.disconnect()
            await asyncio.sleep(RETRY_S)

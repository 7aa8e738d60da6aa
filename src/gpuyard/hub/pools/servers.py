"""Keeps a server for each of a pool's GPU nodes, and for any other node while the pool's work is on it."""

from collections.abc import Collection, Sequence
from functools import partial

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.api.fields import MAX_NAME_LENGTH
from gpuyard.hub.ledger.rules import GpuIdentity, identities, match_slots
from gpuyard.hub.live.records import ServerRecord
from gpuyard.hub.log.act import Target, record_event, record_events
from gpuyard.hub.pools.link import NodeLink
from gpuyard.hub.pools.node import Census, LiveNode, Occupant, slots_of
from gpuyard.hub.pools.pools import LivePool
from gpuyard.hub.pools.tables import PRESENT, Pool
from gpuyard.hub.servers.rules import add_server
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import ROOM, Topic, new_id, now
from gpuyard.hub.store.statements import among, announce
from gpuyard.hub.workloads.tables import HOLDS, Workload
from gpuyard.kube import fate
from gpuyard.kube.cluster import Cluster
from gpuyard.kube.nodes import Machine

NODES_AT_ONCE = 250  # in one transaction
PRESENCE = (*map(Topic, ("servers", "tasks", "containers")), ROOM)


class PoolServers:
    def __init__(self, hub: Hub, pool: LivePool) -> None:
        self._hub, self._pool = hub, pool
        records = (server.record for server in hub.fleet.servers())
        pool.server_ids = {each.node_name or "": each.id for each in records if each.pool_id == pool.id}

    async def follow(self, cluster: Cluster, names: Collection[str]) -> None:
        names = sorted(names)
        for at in range(0, len(names), NODES_AT_ONCE):
            some = names[at : at + NODES_AT_ONCE]
            wanted = {name: machine for name in some if (machine := _wanted(cluster, name))}
            await self._store(list(wanted.values()))
            await self._show(cluster, some)
            if leaving := [node.id for name in some if name not in wanted and (node := self._pool.node_named(name))]:
                for name in await self._hub.store.write(partial(_remove, leaving)):
                    del self._pool.server_ids[name]

    def lose_touch(self, why: str) -> None:
        for node in self._pool.nodes():
            node.online, node.link, node.absence = False, None, why
        self._hub.bus.publish(PRESENCE)

    def note_heard(self) -> None:
        at = now()
        for node in self._pool.nodes():
            node.heard_at = at if node.online else node.heard_at

    async def _store(self, machines: list[Machine]) -> None:
        nodes = [(machine, self._pool.node_named(machine.name)) for machine in machines]
        if news := [machine for machine, node in nodes if node is None or not _is_stored(node.record, machine)]:
            self._pool.server_ids |= await self._hub.store.write(partial(_store, self._pool.id, news))

    async def _show(self, cluster: Cluster, names: Sequence[str]) -> None:
        topics: set[Topic] = set()
        events: list[tuple[LiveNode, bool]] = []
        for name in names:
            if (node := self._pool.node_named(name)) is None:
                continue
            machine, room, was_in_touch = cluster.machines.get(name), node.room, node.link is not None
            if machine:
                occupants = tuple(
                    Occupant(use, self._pool.book.workload_of(pod), bool(pod and (pod.is_deleted or fate.is_over(pod))))
                    for _, use, pod, _ in cluster.tenants.get(name, {}).values()
                    if use
                )
                if (census := Census(machine, occupants, cluster.gpu_limit)) != node.census:
                    node.take_census(census)
            node.link = node.link or NodeLink(self._pool, node)
            node.absence = "Kubernetes says that it is not ready." if machine else "It was deleted from its cluster."
            if node.online != (is_ready := machine is not None and machine.is_ready):
                node.online, node.heard_at = is_ready, now()
                topics.update(PRESENCE)
                events += [(node, is_ready)] * was_in_touch  # or it is the pool that is back, which is logged once
            if node.room != room:
                topics.add(ROOM)
        self._hub.bus.publish(topics)
        if events:
            await self._hub.store.write(partial(_log_presence, events))


def _wanted(cluster: Cluster, name: str) -> Machine | None:
    machine = cluster.machines.get(name)
    has_work = any(tenant.pod for tenant in cluster.tenants.get(name, {}).values())
    return machine if machine and (machine.is_offered or has_work) else None


def _slots(machine: Machine) -> list[GpuIdentity]:
    return identities(slots_of(machine.offers, machine.driver, machine.cuda))


def _is_stored(record: ServerRecord, machine: Machine) -> bool:
    stored = [
        GpuIdentity(gpu.uuid, gpu.index, gpu.name, gpu.memory_total_mib, gpu.health, gpu.mode)
        for gpu in record.gpus.values()
        if gpu.health == "ok" or not gpu.allocated
    ]
    return (record.ip_address, record.host, stored) == (machine.address, machine.host, _slots(machine))


def _store(pool_id: str, machines: Sequence[Machine], db: Session) -> dict[str, str]:
    """A node that comes back gets its old row, and with it its history and its maintenance."""
    if db.scalar(PRESENT.where(Pool.id == pool_id)) is None:
        return {}
    known = select(Server).where(Server.pool_id == pool_id, among(Server.node_name, [each.name for each in machines]))
    rows = {row.node_name: row for row in db.scalars(known)}
    taken = set(db.scalars(select(Server.name).where(Server.deleted_at.is_(None))))
    ids, added = {}, []
    for machine in machines:
        row = rows.get(machine.name) or Server(id=new_id(), pool_id=pool_id, node_name=machine.name)
        if machine.name not in rows or row.deleted_at:
            name = row.name or machine.name[:MAX_NAME_LENGTH]
            if name in taken:
                add_server(db, row, name, None)
            else:
                row.name, row.deleted_at = name, None
                db.add(row)
            taken.add(row.name)
            added.append(Target("server", row.id, row.name))
        row.ip_address, row.host = machine.address, machine.host
        row.last_online_at = now() if machine.is_ready else row.last_online_at
        ids[machine.name] = row.id
    db.flush()
    match_slots(db, {ids[machine.name]: _slots(machine) for machine in machines})
    announce(db, ROOM)
    if added:
        record_events(db, "pool.node-added", added, None, "ok")
    return ids


def _remove(server_ids: Collection[str], db: Session) -> list[str]:
    """Each stays for as long as it has work, or runs whose files are being fetched. Answers the nodes that went."""
    working = select(Workload.assigned_server_id).where(
        among(Workload.assigned_server_id, server_ids),
        Workload.deleted_at.is_(None),
        or_(HOLDS, Workload.task_id.is_not(None)),
    )
    rows = db.scalars(select(Server).where(among(Server.id, set(server_ids) - set(db.scalars(working))))).all()
    for row in rows:
        row.deleted_at = now()
        announce(db, ROOM)
        record_event(db, "pool.node-removed", Target("server", row.id, row.name))
    return [row.node_name or "" for row in rows]


def _log_presence(events: Sequence[tuple[LiveNode, bool]], db: Session) -> None:
    for node, is_online in events:
        action, why = ("server.online", None) if is_online else ("server.offline", node.absence)
        record_event(db, action, Target("server", node.id, node.name), why)

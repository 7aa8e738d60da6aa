"""A read-only copy of what the database says of each server, so that lists and the scheduler need no query."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, select
from sqlalchemy.orm import Session

from gpuyard.gpu.reading import Health
from gpuyard.hub.health import tables
from gpuyard.hub.health.schemas import Maintenance
from gpuyard.hub.health.tables import WHOLE_SERVER
from gpuyard.hub.ledger.tables import Gpu, Mode
from gpuyard.hub.live.waiting import Kin, kin_of
from gpuyard.hub.pools.tables import Pool
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.statements import among
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import HOLDS, Attempt, Wish, Workload, thousandths_held
from gpuyard.protocol.facts import HostFacts
from gpuyard.protocol.workloads import GpuShare, MigPlacement, WorkloadStatus
from gpuyard.scheduler.model import AGENTS, AGENTS_NAME


@dataclass(frozen=True, slots=True)
class GpuRecord:
    uuid: str
    index: int
    name: str | None
    memory_total_mib: int | None
    health: Health
    mode: Mode
    allocated: int


@dataclass(frozen=True, slots=True)
class Holding:
    """A workload that holds part of the server now."""

    workload_id: str
    task_id: str | None
    work_id: str  # the same for the members of one attempt of a task
    name: str
    owner_id: str
    owner: str
    project_id: str | None
    wish: Wish
    kin: Kin | None
    docker_id: str | None
    is_pod: bool
    gpu_uuids: tuple[str, ...]
    mig: MigPlacement | None
    share: GpuShare | None
    reserved_cpus: float
    reserved_memory_mib: int
    thousandths: int  # of each GPU
    on_loan: bool
    placed_at: datetime
    started_at: datetime | None
    stopping: bool
    stopped_for: str | None
    grace_ends_at: datetime | None
    idle_stop_at: datetime | None
    running_status: WorkloadStatus | None  # what its agent would say while it simply runs, less its start

    @property
    def what_a_stop_keeps(self) -> str:
        return "only its home is kept" if self.is_pod else "its files are kept"


@dataclass(frozen=True, slots=True)
class ServerRecord:
    id: str
    name: str
    pool_id: str
    pool_name: str
    pool_rank: int
    node_name: str | None  # in Kubernetes
    ip_address: str | None
    host: HostFacts | None
    agent_version: str | None
    joined_at: datetime
    last_online_at: datetime | None
    xids_told_until: datetime | None
    gpus: dict[str, GpuRecord]
    lost_gpus: tuple[GpuRecord, ...]
    holdings: tuple[Holding, ...]
    maintenance: dict[str, Maintenance]  # by GPU UUID, or WHOLE_SERVER

    @property
    def kubernetes_pool_id(self) -> str | None:
        """As the tables have it, in which the agents' pool has no row."""
        return None if self.pool_id == AGENTS else self.pool_id

    def is_cordoned(self, gpu_uuid: str | None = None) -> bool:
        """The server, or else that GPU. A drain is a cordon too."""
        return any(each.state != "open" for part, each in self.maintenance.items() if part in (WHOLE_SERVER, gpu_uuid))


def work_id_of(workload_id: str, task_id: str | None, task_attempt: int | None) -> str:
    return f"{task_id}/{task_attempt}" if task_id else workload_id


# These two run after most commits, so they are built once and read columns, not objects.
_GPUS = (
    select(Gpu.server_id, Gpu.uuid, Gpu.index, Gpu.name, Gpu.memory_total_mib, Gpu.health, Gpu.mode, Gpu.allocated)
    .where(among(Gpu.server_id, "ids"))
    .order_by(Gpu.index)
)
_OF_WORKLOAD = "id task_id task_attempt name owner_id project_id pool_id wish state generation reason"
_OF_ATTEMPT = (
    "server_id docker_id spec thousandths on_loan placed_at started_at stopped_for told_to_stop_at grace_s idle_stop_at"
)
_HOLDINGS = (
    select(
        *(getattr(Workload, name) for name in _OF_WORKLOAD.split()),
        *(getattr(Attempt, name) for name in _OF_ATTEMPT.split()),
        Workload.attempt_id,
        User.username,
    )
    .join(Attempt, Attempt.id == Workload.attempt_id)
    .join(User, User.id == Workload.owner_id)
    # As an expression, the state keeps SQLite from going through every server's work by that index.
    .where(among(Workload.assigned_server_id, "ids"), Workload.deleted_at.is_(None), HOLDS.is_(True))
    .order_by(Workload.number)
)


def _holding(row: Any) -> Holding:
    wish, spec, told_at = row.wish, row.spec, row.told_to_stop_at
    return Holding(
        workload_id=row.id,
        task_id=row.task_id,
        work_id=work_id_of(row.id, row.task_id, row.task_attempt),
        name=row.name,
        owner_id=row.owner_id,
        owner=row.username,
        project_id=row.project_id,
        wish=wish,
        kin=kin_of(row.owner_id, row.name, wish) if row.task_id else None,
        docker_id=row.docker_id,
        is_pod=row.pool_id is not None,
        gpu_uuids=spec.gpu_uuids,
        mig=spec.mig,
        share=spec.share,
        reserved_cpus=wish.cpus or 0,
        reserved_memory_mib=wish.memory_mib or 0,
        thousandths=thousandths_held(spec, row.thousandths),
        on_loan=row.on_loan,
        placed_at=row.placed_at,
        started_at=row.started_at,
        stopping=row.state == "stopping",
        stopped_for=row.stopped_for,
        grace_ends_at=told_at and told_at + timedelta(seconds=row.grace_s),
        idle_stop_at=row.idle_stop_at,
        running_status=_running_status(row) if row.state == "running" and row.reason is None else None,
    )


def _running_status(row: Any) -> WorkloadStatus:
    return WorkloadStatus(
        workload_id=row.id,
        generation=row.generation,
        attempt_id=row.attempt_id,
        phase="running",
        gpu_uuids=row.spec.gpu_uuids,
        mig=row.spec.mig,
        share=row.spec.share,
        docker_id=row.docker_id,
    )


def _ledgers(connection: Connection, ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """The fields of each record that work changes."""
    gpus: defaultdict[str, dict[str, GpuRecord]] = defaultdict(dict)
    for server_id, uuid, index, name, size_mib, health, mode, held in connection.execute(_GPUS, {"ids": list(ids)}):
        gpus[server_id][uuid] = GpuRecord(uuid, index, name, size_mib, health, mode, held)
    holdings: defaultdict[str, list[Holding]] = defaultdict(list)
    for row in connection.execute(_HOLDINGS, {"ids": list(ids)}):
        holdings[row.server_id].append(_holding(row))
    return {
        id_: {
            "gpus": gpus[id_],
            "lost_gpus": tuple(gpu for gpu in gpus[id_].values() if gpu.health == "lost"),
            "holdings": tuple(holdings[id_]),
        }
        for id_ in ids
    }


def with_new_ledgers(connection: Connection, records: Collection[ServerRecord]) -> list[ServerRecord]:
    ledgers = _ledgers(connection, [record.id for record in records])
    return [replace(record, **ledgers[record.id]) for record in records]


def load_records(db: Session, ids: Collection[str]) -> list[ServerRecord]:
    """Those of the servers that are not deleted."""
    ledgers = _ledgers(db.connection(), ids)
    maintenance: defaultdict[str, dict[str, Maintenance]] = defaultdict(dict)
    for row in db.scalars(select(tables.Maintenance).where(tables.Maintenance.server_id.in_(ids))):
        maintenance[row.server_id][row.gpu_uuid] = Maintenance.model_validate(row)
    servers = select(Server, Pool.name, Pool.number).outerjoin(Pool, Pool.id == Server.pool_id)
    return [
        ServerRecord(
            id=server.id,
            name=server.name,
            pool_id=server.pool_id or AGENTS,
            pool_name=pool_name or AGENTS_NAME,
            pool_rank=pool_rank or 0,
            node_name=server.node_name,
            ip_address=server.ip_address,
            host=server.host,
            agent_version=server.agent_version,
            joined_at=server.joined_at,
            last_online_at=server.last_online_at,
            xids_told_until=server.xids_told_until,
            maintenance=maintenance[server.id],
            **ledgers[server.id],
        )
        for server, pool_name, pool_rank in db.execute(servers.where(Server.id.in_(ids), Server.deleted_at.is_(None)))
    ]

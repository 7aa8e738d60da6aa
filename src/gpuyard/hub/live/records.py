"""A read-only copy of what the database says of each server, so that lists and the scheduler need no query."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gpu.reading import Health
from gpuyard.hub.health import tables
from gpuyard.hub.health.schemas import Maintenance
from gpuyard.hub.health.tables import WHOLE_SERVER
from gpuyard.hub.ledger.tables import Gpu
from gpuyard.hub.live.waiting import Kin, kin_of
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.workloads.states import HOLDING
from gpuyard.hub.workloads.tables import Attempt, Wish, Workload
from gpuyard.protocol.facts import HostFacts
from gpuyard.protocol.workloads import GpuShare, MigPlacement


@dataclass(frozen=True, slots=True)
class GpuRecord:
    uuid: str
    index: int
    name: str | None
    memory_total_mib: int | None
    health: Health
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


@dataclass(frozen=True, slots=True)
class ServerRecord:
    id: str
    name: str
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

    def is_cordoned(self, gpu_uuid: str | None = None) -> bool:
        """The server, or else that GPU. A drain is a cordon too."""
        return any(each.state != "open" for part, each in self.maintenance.items() if part in (WHOLE_SERVER, gpu_uuid))


def work_id_of(workload: Workload) -> str:
    return f"{workload.task_id}/{workload.task_attempt}" if workload.task_id else workload.id


def _holding(workload: Workload, attempt: Attempt) -> Holding:
    wish, spec, told_at = workload.wish, attempt.spec, attempt.told_to_stop_at
    return Holding(
        workload_id=workload.id,
        task_id=workload.task_id,
        work_id=work_id_of(workload),
        name=workload.name,
        owner_id=workload.owner_id,
        owner=workload.owner.username,
        project_id=workload.project_id,
        wish=wish,
        kin=kin_of(workload.owner_id, workload.name, wish) if workload.task_id else None,
        docker_id=attempt.docker_id,
        gpu_uuids=spec.gpu_uuids,
        mig=spec.mig,
        share=spec.share,
        reserved_cpus=wish.cpus or 0,
        reserved_memory_mib=wish.memory_mib or 0,
        thousandths=attempt.thousandths_held,
        on_loan=attempt.on_loan,
        placed_at=attempt.placed_at,
        started_at=attempt.started_at,
        stopping=workload.state == "stopping",
        stopped_for=attempt.stopped_for,
        grace_ends_at=told_at and told_at + timedelta(seconds=attempt.grace_s or 0),
    )


def load_records(db: Session, ids: Collection[str]) -> list[ServerRecord]:
    """Those of the servers that are not deleted."""
    gpus: defaultdict[str, dict[str, GpuRecord]] = defaultdict(dict)
    for gpu in db.scalars(select(Gpu).where(Gpu.server_id.in_(ids)).order_by(Gpu.index)):
        record = GpuRecord(gpu.uuid, gpu.index, gpu.name, gpu.memory_total_mib, gpu.health, gpu.allocated)
        gpus[gpu.server_id][gpu.uuid] = record
    holdings: defaultdict[str, list[Holding]] = defaultdict(list)
    for workload in db.scalars(
        select(Workload).where(Workload.assigned_server_id.in_(ids), Workload.state.in_(HOLDING))
    ):
        if attempt := workload.attempt:
            holdings[attempt.server_id].append(_holding(workload, attempt))
    maintenance: defaultdict[str, dict[str, Maintenance]] = defaultdict(dict)
    for row in db.scalars(select(tables.Maintenance).where(tables.Maintenance.server_id.in_(ids))):
        maintenance[row.server_id][row.gpu_uuid] = Maintenance.model_validate(row)
    return [
        ServerRecord(
            id=server.id,
            name=server.name,
            ip_address=server.ip_address,
            host=server.host,
            agent_version=server.agent_version,
            joined_at=server.joined_at,
            last_online_at=server.last_online_at,
            xids_told_until=server.xids_told_until,
            gpus=gpus[server.id],
            lost_gpus=tuple(gpu for gpu in gpus[server.id].values() if gpu.health == "lost"),
            maintenance=maintenance[server.id],
            holdings=tuple(holdings[server.id]),
        )
        for server in db.scalars(select(Server).where(Server.id.in_(ids), Server.deleted_at.is_(None)))
    ]

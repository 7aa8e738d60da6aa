"""A cordon keeps new work away. A drain also asks the work that runs to leave, and can stop it at a set time."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.health.schemas import MaintenanceChange
from gpuyard.hub.health.tables import WHOLE_SERVER, Maintenance
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.records import Holding, ServerRecord
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.notices.rules import tell_owner, withdraw
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.rules import evict
from gpuyard.hub.workloads.states import DRAINED
from gpuyard.protocol.facts import Problem


def set_maintenance(db: Session, act: Act, server: LiveServer, gpu_uuid: str, change: MaintenanceChange) -> None:
    act.about("server", server.id, server.name)
    if gpu_uuid != WHOLE_SERVER:
        server.require_agent("a pod can get any of its GPUs, and only all of it can be closed")
    part = _part(server, gpu_uuid)
    row = db.get(Maintenance, (server.id, gpu_uuid)) or Maintenance(server_id=server.id, gpu_uuid=gpu_uuid)
    before = (row.state, row.stop_at)
    if change.state != row.state or "grace_s" in change.model_fields_set:
        row.stop_at = None if change.grace_s is None else now() + timedelta(seconds=change.grace_s)
    row.state, row.note, row.set_by, row.set_at = change.state, change.note or None, act.actor.name, now()
    db.add(row)
    act.detail = f"{part} is {row.state}." + (f" Note: {row.note}" if row.note else "")
    if before != (row.state, row.stop_at):
        row.drained_at = None
        for holding in work_to_drain(server.record, gpu_uuid):
            _warn(db, holding, row, part)
    if row.state == "open" and row.note is None:
        db.flush()
        db.delete(row)


def has_drains(fleet: Fleet) -> bool:
    return any(
        each.state == "draining" and each.drained_at is None
        for server in fleet.servers()
        for each in server.record.maintenance.values()
    )


def advance_drains(db: Session, fleet: Fleet) -> None:
    for row in db.scalars(select(Maintenance).where(Maintenance.state == "draining", Maintenance.drained_at.is_(None))):
        server = fleet.find(row.server_id)
        if server is None or row.gpu_uuid not in (WHOLE_SERVER, *server.record.gpus):
            db.delete(row)
            continue
        part, affected = _part(server, row.gpu_uuid), work_to_drain(server.record, row.gpu_uuid)
        if not affected:
            row.drained_at = now()
            record_event(db, "server.drained", Target("server", server.id, server.name), f"{part} runs no container.")
        elif row.stop_at and row.stop_at <= now():
            for holding in affected:
                files = "" if holding.task_id else f"; {holding.what_a_stop_keeps}"
                why = Problem(code=DRAINED, detail=f"It was stopped because {part} was drained{files}.")
                if evict(db, holding.workload_id, why):
                    withdraw(db, holding.workload_id, f"draining/{row.gpu_uuid}")
                    tell_owner(db, holding.workload_id, why)


def _warn(db: Session, holding: Holding, row: Maintenance, part: str) -> None:
    code = f"draining/{row.gpu_uuid}"
    withdraw(db, holding.workload_id, code)
    if row.state == "draining":
        kind = "task" if holding.task_id else "container"
        plea = f"this {kind} will be stopped at {row.stop_at:%Y-%m-%d %H:%M %Z}" if row.stop_at else None
        detail = f"{part} is being drained: {plea or f'please stop this {kind} when you can'}."
        tell_owner(db, holding.workload_id, Problem(code=code, detail=f"{detail} {row.note or ''}".strip()))


def work_to_drain(record: ServerRecord, gpu_uuid: str) -> list[Holding]:
    return [holding for holding in record.holdings if gpu_uuid in (WHOLE_SERVER, *holding.gpu_uuids)]


def _part(server: LiveServer, gpu_uuid: str) -> str:
    return server.name if gpu_uuid == WHOLE_SERVER else server.gpu_label(gpu_uuid)

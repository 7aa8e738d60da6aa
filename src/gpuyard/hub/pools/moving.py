"""The plan's node only proves that work fits. Its place in the ledger follows it to the one that Kubernetes binds."""

from collections.abc import Collection, Mapping
from itertools import chain

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.ledger.rules import allocate, release
from gpuyard.hub.ledger.tables import Gpu
from gpuyard.hub.pools.figures import profile_of
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.statements import announce
from gpuyard.hub.workloads.tables import HOLDS, Workload
from gpuyard.kube.fate import ROOM_TAKEN
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import ContainerSpec

_DISPLACED = Problem(code=ROOM_TAKEN, detail="Kubernetes gave the room that it was to get to other work.")


def settle(db: Session, pool_id: str, moves: Mapping[str, str], bound_ids: Collection[str]) -> dict[str, str]:
    """`moves` and the answer lead from workloads to servers. Work that has no node yet makes way."""
    movers = db.scalars(select(Workload).where(Workload.id.in_(moves), HOLDS)).all()
    vacated = [mover.assigned_server_id or "" for mover in movers]
    for mover in movers:
        release(db, mover.attempt_id or "")
    homeless: list[Workload] = []
    for mover in movers:
        there = select(Workload).where(Workload.assigned_server_id == moves[mover.id], HOLDS)
        unbound = [
            each
            for each in db.scalars(there)
            if each.id not in moves and each.id not in bound_ids and each not in homeless and _spec(each).gpu_uuids
        ]
        # A member of its own task goes first, as no two can share a server.
        unbound.sort(key=lambda each: (bool(each.task_id) and each.task_id == mover.task_id, each.number))
        while unbound and (
            (mover.task_id and unbound[-1].task_id == mover.task_id)
            or free_slots(db, moves[mover.id], _spec(mover)) is None
        ):
            homeless.append(unbound.pop())
            release(db, homeless[-1].attempt_id or "")
        if not _book(db, mover, moves[mover.id]):  # the ledger has yet to hear of an end there
            homeless.append(mover)
    nodes = select(Server.id).where(Server.pool_id == pool_id, Server.deleted_at.is_(None))
    for workload in homeless:
        own = [workload.assigned_server_id or ""]
        choices = chain(own if workload.id in moves else [], vacated, own, db.scalars(nodes).all())
        if not any(_book(db, workload, each) for each in choices) and workload.id not in moves and workload.attempt:
            workload.attempt.verdict = workload.attempt.verdict or _DISPLACED
            announce(db, Topic("workload", workload.id))
    return {workload.id: workload.assigned_server_id or "" for workload in (*movers, *homeless)}


def note_places(db: Session, moves: Mapping[str, str]) -> None:
    """Of work that has ended on another node than was planned, and so needs no slots there."""
    for workload in db.scalars(select(Workload).where(Workload.id.in_(moves))).all():
        _move(db, workload, moves[workload.id], _spec(workload).gpu_uuids)
    db.flush()


def free_slots(db: Session, server_id: str, spec: ContainerSpec) -> tuple[str, ...] | None:
    unheld = select(Gpu.uuid).where(Gpu.server_id == server_id, Gpu.allocated == 0, Gpu.health == "ok")
    profile = spec.mig.profile if spec.mig else None
    free = [uuid for uuid in db.scalars(unheld.order_by(Gpu.index)) if profile_of(uuid) == profile]
    free.sort(key=lambda uuid: uuid not in spec.gpu_uuids)
    return tuple(free[: len(spec.gpu_uuids)]) if len(free) >= len(spec.gpu_uuids) else None


def _spec(workload: Workload) -> ContainerSpec:
    assert workload.attempt
    return workload.attempt.spec


def _book(db: Session, workload: Workload, server_id: str) -> bool:
    if (slots := free_slots(db, server_id, _spec(workload))) is None:
        return False
    _move(db, workload, server_id, slots)
    db.flush()
    allocate(db, workload.attempt_id or "", server_id, slots, _spec(workload).mig)
    return True


def _move(db: Session, workload: Workload, server_id: str, slots: tuple[str, ...]) -> None:
    attempt = workload.attempt
    assert attempt
    if (attempt.server_id, attempt.spec.gpu_uuids) == (server_id, slots):
        return
    announce(db, Topic("server", attempt.server_id), Topic("workload", workload.id))
    attempt.spec = replace(attempt.spec, gpu_uuids=slots)
    attempt.server_id = workload.assigned_server_id = server_id

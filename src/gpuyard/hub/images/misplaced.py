"""A second try for new work whose image turned out too new for its server, or to be only on other servers."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.images.needs import remember_refusal
from gpuyard.hub.images.tables import Miss
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.states import Event
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.transitions import apply
from gpuyard.protocol.builds import is_own_name
from gpuyard.protocol.cuda import TOO_OLD, Driver
from gpuyard.protocol.images import NOT_PULLED, canonical
from gpuyard.protocol.workloads import WorkloadStatus


def note_misplaced(db: Session, fleet: Fleet, server_id: str, statuses: Iterable[WorkloadStatus]) -> list[Workload]:
    """Answers those to place again. Ask before the statuses are taken, which is how news is told from a repetition."""
    failures = {each.workload_id: each for each in statuses if each.phase == "failed" and not each.docker_id}
    if not failures:
        return []
    own = select(Workload).where(Workload.assigned_server_id == server_id, Workload.state == "starting")
    return [
        workload
        for workload in db.scalars(own.where(Workload.docker_id.is_(None))).all()
        if (status := failures.get(workload.id))
        and status.attempt_id == workload.attempt_id
        and (_note_driver(db, fleet, server_id, workload, status) or _note_miss(db, fleet, server_id, workload, status))
    ]


def place_again(db: Session, misplaced: Iterable[Workload]) -> None:
    """It has no files yet, so nothing ties it to that server. The next pass fails it if no other could run it."""
    for workload in misplaced:
        if workload.state == "failed" and not workload.task_id:  # a task has queued a new run
            apply(db, workload, Event.START)
            workload.assigned_server_id = None


def _note_driver(db: Session, fleet: Fleet, server_id: str, workload: Workload, status: WorkloadStatus) -> bool:
    if not ((need := status.cuda_need) and workload.attempt and status.problem and status.problem.code == TOO_OLD):
        return False
    if Driver.of(fleet.get(server_id).gpus).meets(need):  # the hub would choose the same server for ever
        return False
    remember_refusal(db, canonical(workload.attempt.spec.image), server_id, need)
    return True


def _note_miss(db: Session, fleet: Fleet, server_id: str, workload: Workload, status: WorkloadStatus) -> bool:
    wish, name = workload.wish, canonical(workload.wish.image)
    if not (status.problem and status.problem.code in NOT_PULLED) or wish.server_id or is_own_name(wish.image):
        return False
    if workload.pool_id and (wish.pool_id or wish.home or not workload.task_id):  # it keeps to its cluster
        return False
    holders = {server.id for server in fleet.servers() if name in server.contents.image_names}
    if not holders or server_id in holders:  # one that lists the image would be chosen again
        return False
    db.merge(Miss(user_id=workload.owner_id, name=name, at=now()))
    return True

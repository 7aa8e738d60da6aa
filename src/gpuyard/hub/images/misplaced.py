"""A second try for new work whose image, once pulled, turned out too new for its server."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.images.needs import remember_refusal
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.workloads.states import Event
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.transitions import apply
from gpuyard.protocol.cuda import TOO_OLD, Driver
from gpuyard.protocol.images import canonical
from gpuyard.protocol.workloads import WorkloadStatus


def refused_for_driver(db: Session, server_id: str, statuses: Iterable[WorkloadStatus]) -> dict[str, WorkloadStatus]:
    """By workload id. Ask before the statuses are taken, which is how news is told from a repetition."""
    refusals = {status.workload_id: status for status in statuses if status.cuda_need and not status.docker_id}
    if not refusals:
        return {}
    own = select(Workload).where(Workload.assigned_server_id == server_id, Workload.state == "starting")
    return {
        w.id: status for w in db.scalars(own) if (status := refusals.get(w.id)) and status.attempt_id == w.attempt_id
    }


def place_again(db: Session, fleet: Fleet, server_id: str, refusals: dict[str, WorkloadStatus]) -> None:
    """It has no files yet, so nothing ties it to that server. The next pass fails it if no other could run it."""
    if not refusals:
        return
    driver = Driver.of(fleet.get(server_id).gpus)
    for workload in db.scalars(select(Workload).where(Workload.id.in_(refusals), Workload.docker_id.is_(None))).all():
        need = refusals[workload.id].cuda_need
        # Where the hub saw no fault in the driver, it would choose the same server for ever.
        if need and workload.attempt and not driver.meets(need) and workload.reason_code == TOO_OLD:
            remember_refusal(db, canonical(workload.attempt.spec.image), server_id, need)
            if workload.task_id:  # its task has queued a new run
                continue
            apply(db, workload, Event.START)
            workload.assigned_server_id = None

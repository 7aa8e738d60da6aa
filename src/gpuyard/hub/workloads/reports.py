"""What agents say became of workloads. This is the only way in which a GPU is freed."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.homes.places import note_made, note_made_in_pool
from gpuyard.hub.log.act import record_event
from gpuyard.hub.power.cuts import cut_short
from gpuyard.hub.results.rules import give_up, note_end
from gpuyard.hub.store.base import Topic, now
from gpuyard.hub.store.statements import announce
from gpuyard.hub.tasks import life
from gpuyard.hub.workloads.adoption import catch_up
from gpuyard.hub.workloads.states import FINISHED, PREEMPTED, Event
from gpuyard.hub.workloads.steps import explain, target_of
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.hub.workloads.times import end_of, start_of
from gpuyard.hub.workloads.transitions import apply, end_attempt
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import ENDED, SWITCHED, TIME_LIMIT, WorkloadStatus


class Taken(NamedTuple):
    own_ids: set[str]  # of the workloads that are this server's
    adopted_count: int


def take_statuses(db: Session, server_id: str, statuses: Iterable[WorkloadStatus], ahead_s: float | None) -> Taken:
    """`ahead_s` is the server's clock less the hub's."""
    own_ids, adopted_count = set(), 0
    by_workload = {status.workload_id: status for status in statuses}
    with life.ending_together(db):
        for workload in life.with_their_tasks(db, by_workload):
            if workload.assigned_server_id != server_id:  # an agent cannot speak for another
                continue
            own_ids.add(workload.id)
            status = by_workload[workload.id]
            if workload.attempt:
                adopted_count += catch_up(db, workload, workload.attempt, status, ahead_s)
            if workload.attempt and workload.attempt.id == status.attempt_id and workload.deleted_at is None:
                _take(db, workload, workload.attempt, status, ahead_s)
    return Taken(own_ids, adopted_count)


def abandon_workloads(db: Session, server_id: str, reason: str) -> None:
    """The server was deleted, so no agent will ever confirm anything."""
    gone = Problem(code="server-gone", detail=reason)
    for workload in db.scalars(
        select(Workload).where(Workload.assigned_server_id == server_id, Workload.deleted_at.is_(None))
    ).all():
        if workload.attempt and workload.attempt.ended_at is None:
            end_attempt(db, workload.attempt)
        apply(db, workload, Event.BROKE, gone)
        give_up(db, workload, "its server was deleted")
        if workload.deleting:
            workload.deleted_at = now()
    for workload in db.scalars(select(Workload).where(Workload.state == "queued")).all():
        if workload.wish.server_id == server_id:
            apply(db, workload, Event.BROKE, gone)


def _take(db: Session, workload: Workload, attempt: Attempt, status: WorkloadStatus, ahead_s: float | None) -> None:
    if attempt.ended_at is None:
        attempt.docker_id = status.docker_id or attempt.docker_id
        workload.docker_id = attempt.docker_id or workload.docker_id
        attempt.started_at = attempt.started_at or start_of(status, ahead_s, attempt.placed_at)
        if attempt.spec.home and attempt.started_at and workload.pool_id:
            note_made_in_pool(db, workload.owner, workload.pool_id)
        elif attempt.spec.home and attempt.started_at:
            note_made(db, workload.owner, attempt.server_id)
        if status.phase in ENDED:
            attempt.exit_code, attempt.used = status.exit_code, status.used
            end_attempt(db, attempt, end_of(status, ahead_s, attempt.started_at or attempt.placed_at))
            preempted = (why := _stop_reason(workload)) and why.code == PREEMPTED
            apply(db, workload, *_ending(db, workload, attempt, status))
            if workload.task_id and workload.reason_code == FINISHED:
                announce(db, Topic("finished", workload.id))
            if preempted and not (workload.task_id or workload.deleting or _own_problem(status)):
                apply(db, workload, Event.START)  # it keeps its place in the queue
                record_event(db, "container.requeued", target_of(workload))
        else:
            if status.phase == "running":
                apply(db, workload, Event.STARTED)
            explain(workload, status.problem or _stop_reason(workload))
    if status.phase == "removed":  # without an order, where the hub was restored from a backup
        give_up(db, workload, "its server had removed them", may_have_run=status.started_at is not None)
    note_end(db, workload, status)
    if workload.deleting and status.phase == "removed":
        workload.deleted_at = now()
        if not workload.task_id:
            record_event(db, "container.deleted", target_of(workload))
    elif workload.deleting and not workload.task_id and status.generation == workload.generation:
        explain(workload, status.problem)


def _stop_reason(workload: Workload) -> Problem | None:
    """The hub's own reason for a stop, which the agent does not know."""
    return workload.stop_reason if workload.state == "stopping" else None


def _own_problem(status: WorkloadStatus) -> Problem | None:
    """A restart of its server is not the work's fault. It only explains an end that nobody asked for."""
    return status.problem if status.problem and status.problem.code != SWITCHED else None


def _is_our_stop(workload: Workload, status: WorkloadStatus) -> bool:
    """A task's run may have ended before the order to stop reached it."""
    ended_by_itself = workload.task_id and status.exit_code is not None and status.generation < workload.generation
    return workload.state == "stopping" and not ended_by_itself


def _ending(db: Session, workload: Workload, attempt: Attempt, status: WorkloadStatus) -> tuple[Event, Problem | None]:
    event, why = _ending_as_told(workload, status)
    # A shutdown ends a notebook with any code, and with old errors in its log. A task that exits with 0 has succeeded.
    is_unasked = event is Event.BROKE or (why and why.code == FINISHED and not workload.task_id)
    if is_unasked and status.phase == "exited" and not _is_our_stop(workload, status):
        return event, cut_short(db, attempt) or status.problem or why
    return event, why


def _ending_as_told(workload: Workload, status: WorkloadStatus) -> tuple[Event, Problem | None]:
    if problem := _own_problem(status):
        return Event.FINISHED if problem.code == TIME_LIMIT else Event.BROKE, problem
    if _is_our_stop(workload, status):
        return Event.FINISHED, _stop_reason(workload)
    if workload.task_id and status.phase == "removed" and status.exit_code is None:
        return Event.BROKE, Problem(code="run-removed", detail="Its server had removed it before its command ended.")
    if status.exit_code:
        return Event.BROKE, Problem(code="exit-code", detail=f"Its command ended with exit code {status.exit_code}.")
    return Event.FINISHED, Problem(code=FINISHED, detail="Its command finished.")

"""A task's runs: made, stopped and thrown away."""

from sqlalchemy.orm import Session

from gpuyard.hub.store.base import new_id, now
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.workloads.states import Event
from gpuyard.hub.workloads.steps import step
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.facts import Problem


def new_run(task: Task, rank: int = 0) -> Workload:
    """Only the first member waits in the queue. The others are made when it is placed."""
    return Workload(
        id=new_id(),
        name=task.name,
        owner=task.owner,
        owner_id=task.owner_id,
        project_id=task.project_id,
        wish=task.wish,
        sealed_env=task.sealed_env,
        state="queued",
        generation=0,
        queued_at=max(task.created_at, task.start_at or task.created_at),  # a later attempt keeps its place
        task_id=task.id,
        task_attempt=task.attempt,
        rank=rank,
    )


def stop_runs(db: Session, task: Task, why: Problem) -> None:
    for run in task.latest_runs:
        step(db, run, Event.STOP, why)


def discard(run: Workload) -> None:
    """Once all that it left has been fetched. Its row stays, as the record of that attempt."""
    run.deleting, run.sealed_env = True, None
    run.generation += 1
    if run.attempt is None or run.reason_code == "server-gone":
        run.deleted_at = now()

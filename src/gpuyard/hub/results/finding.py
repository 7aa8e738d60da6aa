"""The runs that a request is about."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.errors import NotFound
from gpuyard.hub.results.tables import Keeping, Result
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.workloads.states import DOWN
from gpuyard.hub.workloads.tables import Workload


@dataclass(frozen=True)
class Found:
    run: Workload
    result: Result | None

    @property
    def has_ended(self) -> bool:
        return self.run.state in DOWN

    @property
    def log(self) -> Keeping:
        return self.result.log if self.result else "kept" if self.run.deleting else "fetching"

    @property
    def outputs(self) -> Keeping:
        return self.result.outputs if self.result else "kept" if self.run.deleting else "fetching"

    @property
    def prefix(self) -> str:
        """Of the paths of its outputs."""
        return f"rank-{self.run.rank}/" if self.run.rank else ""


def untold(task: Task) -> str | None:
    """Why a task that has run has no files."""
    has_run = task.state == "succeeded" or (task.state, task.reason_code) == ("failed", "ended-before-restore")
    if has_run and not task.runs:
        return "It ran after the backup from which the hub was restored. No server has told of that run yet."
    return None


def latest_placed(task: Task) -> int:
    return max((run.task_attempt or 0 for run in task.runs if run.attempt), default=max(1, task.attempt))


def members(db: Session, task: Task, attempt: int | None) -> list[Found]:
    """By rank. None before it joins the queue, and only the first until it is placed."""
    if attempt and attempt > max(1, task.attempt):
        raise NotFound("no-such-attempt", f"{task.name} has had no attempt {attempt}.")
    attempt = attempt or latest_placed(task)
    runs = [run for run in task.runs if run.task_attempt == attempt]
    results = {row.run_id: row for row in db.scalars(select(Result).where(Result.run_id.in_(run.id for run in runs)))}
    return [Found(run, results.get(run.id)) for run in runs]


def member(db: Session, task: Task, attempt: int | None, rank: int) -> Found | None:
    if rank >= task.wish.servers:
        raise NotFound("no-such-rank", f"The ranks of {task.name} go from 0 to {task.wish.servers - 1}.")
    return next((found for found in members(db, task, attempt) if found.run.rank == rank), None)

"""Tells an owner that a task has ended. A sweep is one piece of news."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.notices.rules import add_among_few
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.states import CANCELLED
from gpuyard.hub.tasks.tables import IS_UNENDED, Sweep, Task
from gpuyard.hub.workloads.tables import Attempt, Workload

ENDED = "task-ended"
_GOES_ON = select(Task.id).where(Task.sweep_id == bindparam("sweep_id"), IS_UNENDED).limit(1)
_LAST_END = (
    select(func.max(func.coalesce(Attempt.ended_at, Task.ended_at)))
    .select_from(Task)
    .outerjoin(Workload, (Workload.task_id == Task.id) & (Workload.task_attempt == Task.attempt))
    .outerjoin(Attempt, Attempt.id == Workload.attempt_id)
    .where(Task.sweep_id == bindparam("sweep_id"))
)


def counts_of(db: Session, sweep_id: str) -> Counter[str]:
    rows = db.execute(select(Task.state, func.count()).where(Task.sweep_id == sweep_id).group_by(Task.state))
    return Counter(dict(rows.all()))


def tell_ends(db: Session, tasks: Sequence[Task]) -> None:
    notices = []
    for task in {task.sweep_id or task.id: task for task in tasks}.values():
        notice = _end_sweep(db, task.sweep_id) if task.sweep_id else _of_task(task)
        if notice and task.reason_code != CANCELLED:
            notices.append(notice)
    add_among_few(db, *notices)


def _of_task(task: Task) -> Notice:
    detail = "The task succeeded." if task.state == "succeeded" else f"The task did not succeed. {task.reason}"
    return Notice(user_id=task.owner_id, task_id=task.id, title=task.name, code=ENDED, detail=detail)


def _end_sweep(db: Session, sweep_id: str) -> Notice | None:
    """None while some of it goes on."""
    if db.scalar(_GOES_ON, {"sweep_id": sweep_id}):
        return None
    sweep = db.scalars(select(Sweep).where(Sweep.id == sweep_id)).one()
    sweep.ended_at = db.scalar(_LAST_END, {"sweep_id": sweep_id}) or now()
    counts = ", ".join(f"{count:,} {state}" for state, count in counts_of(db, sweep.id).most_common())
    detail = f"The sweep has ended: {counts}."
    return Notice(user_id=sweep.owner_id, sweep_id=sweep.id, title=sweep.name, code=ENDED, detail=detail)

"""Tells an owner that a task has ended. A sweep is one piece of news."""

from collections import Counter

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.states import UNENDED
from gpuyard.hub.tasks.tables import Sweep, Task

ENDED = "task-ended"
MOST_KEPT = 5  # of an owner's; the Task page has the rest


def counts_of(db: Session, sweep_id: str) -> Counter[str]:
    rows = db.execute(select(Task.state, func.count()).where(Task.sweep_id == sweep_id).group_by(Task.state))
    return Counter(dict(rows.all()))


def tell_end(db: Session, task: Task, *, unasked: bool) -> None:
    if task.sweep_id is None:
        detail = "The task succeeded." if task.state == "succeeded" else f"The task did not succeed. {task.reason}"
        notice = Notice(user_id=task.owner_id, task_id=task.id, title=task.name, code=ENDED, detail=detail)
    elif db.scalar(select(Task.id).where(Task.sweep_id == task.sweep_id, Task.state.in_(UNENDED)).limit(1)):
        return
    else:
        sweep = db.scalars(select(Sweep).where(Sweep.id == task.sweep_id)).one()
        sweep.ended_at = now()
        counts = ", ".join(f"{count:,} {state}" for state, count in counts_of(db, sweep.id).most_common())
        detail = f"The sweep has ended: {counts}."
        notice = Notice(user_id=task.owner_id, sweep_id=sweep.id, title=sweep.name, code=ENDED, detail=detail)
    if unasked:
        earlier = select(Notice).where(Notice.user_id == task.owner_id, Notice.code == ENDED).order_by(Notice.id.desc())
        for old in db.scalars(earlier.offset(MOST_KEPT - 1)).all():
            db.delete(old)
        db.add(notice)

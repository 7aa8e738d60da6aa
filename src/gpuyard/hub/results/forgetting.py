"""Deletes tasks that ended long ago. The log, the usage reports and fair share do not depend on them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Select, delete, exists, select, update
from sqlalchemy.orm import Session

from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.results.settings import TaskFileSettings
from gpuyard.hub.store.base import Table, Topic
from gpuyard.hub.store.statements import among, announce
from gpuyard.hub.tasks.tables import TASKS, Schedule, Sweep, Task
from gpuyard.hub.workloads.tables import Workload


def old_task_ids(db: Session, now: datetime) -> Sequence[str]:
    """It reads every task, so keep it off the writer's thread."""
    return db.scalars(_old(db, now)).all()


def forget_tasks(db: Session, ids: Sequence[str], now: datetime) -> Sequence[str]:
    """Those of them that are still old. Answers the ids of their runs, whose files are then to be deleted."""
    ids = db.scalars(_old(db, now).where(among(Task.id, ids))).all()
    run_ids = db.scalars(select(Workload.id).where(among(Workload.task_id, ids))).all()
    sweep_ids = db.scalars(select(Task.sweep_id).where(among(Task.id, ids)).distinct()).all()
    _delete_rows(db, Workload, run_ids)
    _delete_rows(db, Task, ids)
    emptied = delete(Sweep).where(among(Sweep.id, sweep_ids), ~exists().where(Task.sweep_id == Sweep.id))
    sweep_ids = db.scalars(emptied.returning(Sweep.id)).all()
    db.execute(delete(Notice).where(among(Notice.task_id, ids) | among(Notice.sweep_id, sweep_ids)))
    db.execute(update(Schedule).where(among(Schedule.last_task_id, ids)).values(last_task_id=None))
    announce(db, TASKS, Topic("notices"))
    return run_ids


def _old(db: Session, now: datetime) -> Select[str]:
    """A sweep counts from its own end. A task stays for as long as a server has yet to remove one of its runs."""
    if (days := TaskFileSettings.read(db).task_days) is None:
        return select(Task.id).limit(0)
    since = now - timedelta(days=days)
    is_old = (Task.ended_at < since) & (Task.sweep_id.is_(None) | (Sweep.ended_at < since))
    on_a_server = exists().where(Workload.task_id == Task.id, Workload.deleted_at.is_(None))
    return select(Task.id).outerjoin(Sweep).where(is_old, ~on_a_server)


def _delete_rows(db: Session, kind: type[Task | Workload], ids: Sequence[str]) -> None:
    """With the rows that refer to them, in whichever table."""
    for table in Table.metadata.tables.values():
        for reference in table.foreign_keys:
            if reference.column is kind.__table__.c.id:
                db.execute(delete(table).where(among(reference.parent, ids)))
    db.execute(delete(kind).where(among(kind.id, ids)))

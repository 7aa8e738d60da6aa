"""Makes thousands of a sweep's tasks like one of them, in a few statements: as objects they would take seconds."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Insert, Select, bindparam, insert, select, update
from sqlalchemy.orm import Session

from gpuyard.hub.store.base import Table, Topic
from gpuyard.hub.store.statements import NewId, among, announce
from gpuyard.hub.tasks.tables import Prerequisite, Task
from gpuyard.hub.workloads.tables import Workload

_OF_TASK = ("state", "reason", "reason_code", "exit_code", "retry_at", "ended_at")
_OF_RUN = ("state", "reason", "reason_code", "generation", "deleting", "sealed_env", "deleted_at")


def copy(db: Session, model: Task, differences: Sequence[dict[str, Any]]) -> None:
    """`model` has no run yet. Each copy differs from it in the same columns."""
    db.flush()
    given = {name: bindparam(name, type_=Task.__table__.c[name].type) for name in differences[0]}
    db.connection().execute(_adding(Task, _rows_of(Task, **given).where(Task.id == model.id)), differences)
    if model.prerequisites:
        waits = _rows_of(Prerequisite, task_id=bindparam("id")).where(Prerequisite.task_id == model.id)
        db.connection().execute(_adding(Prerequisite, waits), [{"id": each["id"]} for each in differences])


def follow_suit(db: Session, leader: Task, was: str, ids: Sequence[str]) -> None:
    """These were in the state `was`, as `leader` was, and none of them is on a server."""
    db.flush()
    values = {name: getattr(leader, name) for name in _OF_TASK}
    if leader.state == "queued":
        values |= {"attempt": Task.attempt + 1} | ({"failures": leader.failures} if was == "failed" else {})
    db.execute(update(Task).where(among(Task.id, ids)).values(values))
    announce(db, *(Topic("task", each) for each in ids))
    if leader.state == "queued":
        announce(db, *(Topic("queued", each) for each in _copy_run(db, leader.latest_runs[0], ids)))
    elif was == "queued":
        # As an expression, the state keeps SQLite from going through all that waits by that index.
        waiting = update(Workload).where(among(Workload.task_id, ids), (Workload.state == "queued").is_(True))
        ended = waiting.values({name: getattr(leader.latest_runs[0], name) for name in _OF_RUN}).returning(Workload.id)
        announce(db, *(Topic("workload", each) for each in db.connection().scalars(ended)))


def _copy_run(db: Session, run: Workload, task_ids: Sequence[str]) -> Sequence[str]:
    own = {"name": Task.name, "wish": Task.wish, "sealed_env": Task.sealed_env, "task_attempt": Task.attempt}
    rows = _rows_of(Workload, id=NewId(), task_id=Task.id, **own).select_from(Workload)
    runs = _adding(
        Workload, rows.join(Task, among(Task.id, task_ids)).where(Workload.id == run.id).order_by(Task.number)
    )
    return db.connection().scalars(runs.returning(Workload.id)).all()


def _rows_of(table: type[Table], **changed: Any) -> Select[Any]:
    return select(*(changed.get(name, table.__table__.c[name]) for name in _copied(table)))


def _adding(table: type[Table], rows: Select[Any]) -> Insert:
    return insert(table).from_select(_copied(table), rows)


def _copied(table: type[Table]) -> list[str]:
    return [column.name for column in table.__table__.c if column.name != "number"]

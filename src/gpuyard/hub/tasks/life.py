"""The only place where a task's state changes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, lazyload, selectinload
from sqlalchemy.orm.attributes import set_committed_value

from gpuyard.hub.images.needs import WITNESSES
from gpuyard.hub.images.tables import Miss
from gpuyard.hub.log.act import Target, record_event, record_events
from gpuyard.hub.store.base import now
from gpuyard.hub.store.statements import among
from gpuyard.hub.tasks import alike, runs, telling
from gpuyard.hub.tasks.states import ENDED, State
from gpuyard.hub.tasks.tables import IS_UNENDED, Prerequisite, Task
from gpuyard.hub.workloads.states import DOWN, DRAINED, FINISHED, MEMBER_LOST, PREEMPTED
from gpuyard.hub.workloads.tables import Workload
from gpuyard.kube.fate import ROOM_TAKEN
from gpuyard.protocol.cuda import TOO_OLD
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.images import NOT_PULLED, canonical
from gpuyard.protocol.workloads import SWITCHED

WITH_THE_OTHERS = Problem(code="member-ended", detail="It was stopped, as another of the task's servers failed.")
_WITH_TASKS = (
    select(Workload, Task)
    .outerjoin(Task, (Task.id == Workload.task_id) & Workload.deleting.is_(False))
    .options(lazyload(Task.owner), lazyload(Task.project))  # they come with the run
    .where(among(Workload.id, "ids"))
)
_LATER = select(Prerequisite.task_id).where(among(Prerequisite.after_id, "ids"))
MAX_ATTEMPTS = 1000
MOST_RACES_LOST = 10  # for a node, to others' pods; they cost no retry
FIRST_PAUSE_S, LONGEST_PAUSE_S = 1, 600  # before a retry; it doubles with each failure
START_TIME, RETRY_PAUSE = "start-time", "retry-pause"
_WHOLE = select(Task).options(
    selectinload(Task.runs), selectinload(Task.prerequisites).selectinload(Prerequisite.earlier)
)


def target_of(task: Task) -> Target:
    return Target("task", task.id, task.name, task.owner_id, parent_id=task.sweep_id)


def _where_it_ran(task: Task) -> Target:
    return target_of(task)._replace(server_id=next((run.assigned_server_id for run in task.latest_runs), None))


def get(db: Session, task_id: str) -> Task:
    loaded: dict[str, Task] = db.info.get("tasks", {})
    return loaded.get(task_id) or db.scalars(select(Task).where(Task.id == task_id)).one()


def with_their_tasks(db: Session, workload_ids: Collection[str]) -> list[Workload]:
    """In one query, after which `get` needs none."""
    rows = db.execute(_WITH_TASKS, {"ids": list(workload_ids)}).all()
    db.info["tasks"] = {task.id: task for _, task in rows if task}
    for run, task in rows:
        if task and task.attempt == task.wish.servers == 1:
            set_committed_value(task, "runs", [run])
    return [workload for workload, _ in rows]


@contextmanager
def ending_together(db: Session) -> Iterator[None]:
    """The ends within it are passed on at its close, all at once."""
    ended = db.info["ended"] = []
    try:
        yield
    finally:
        del db.info["ended"]
    _pass_on(db, ended)


def release(db: Session, task: Task) -> None:
    """Put a held task in the queue, if it waits for nothing more."""
    _release(db, task)
    _pass_on(db, [task])


def release_all(db: Session, *where: ColumnElement[bool]) -> None:
    _pass_on(db, *_change_all(db, _release, Task.state == "held", *where))


def cancel(db: Session, tasks: Sequence[Task], why: Problem) -> None:
    """They have not ended."""
    for task in tasks:
        _cancel(why, db, task)
    _pass_on(db, tasks)


def cancel_all(db: Session, why: Problem, *where: ColumnElement[bool]) -> None:
    _pass_on(db, *_change_all(db, partial(_cancel, why), IS_UNENDED, *where))


def reopen_all(db: Session, *where: ColumnElement[bool]) -> None:
    """Give tasks that have failed their retries afresh."""
    _change_all(db, _reopen, Task.state == "failed", *where)


def follow(db: Session, task: Task) -> None:
    """Bring it up to its runs. They fail together: the first that does stops the rest."""
    if task.state not in ENDED and task.state != "held":
        _follow(db, task)
        _pass_on(db, [task])


def revive(task: Task, attempt: int) -> None:
    """A server tells of an attempt that came after the hub's backup. Its run is added next."""
    if not task.wish.preemptible:
        task.failures = max(task.failures, attempt - 1)
    task.attempt, task.exit_code, task.retry_at, task.ended_at = attempt, None, None, None
    _set(task, "starting")


def end(db: Session, task: Task, state: State, why: Problem | None, exit_code: int | None) -> None:
    """As it did after the hub's backup. It has no run on a server."""
    _end(db, task, state, why, exit_code)
    _pass_on(db, [task])


def is_lost(run: Workload) -> bool:
    """Its task waits no longer for its server to confirm the stop."""
    return run.stop_reason is not None and run.stop_reason.code == MEMBER_LOST


def _change_all(
    db: Session, change: Callable[[Session, Task], None], *where: ColumnElement[bool]
) -> tuple[list[Task], list[str]]:
    """Of a sweep's tasks that stand alike, one is changed and the rest follow suit.

    Answers those that were changed, and the ids of the rest where they have ended.
    """
    groups: dict[object, list[Any]] = {}
    columns = select(Task.id, Task.name, Task.state, Task.sweep_id)
    for row in db.execute(columns.where(*where).order_by(Task.number)):
        stands_alike = row.sweep_id and row.state in ("held", "queued", "failed")
        groups.setdefault((row.sweep_id, row.state) if stands_alike else row.id, []).append(row)
    rests = {first.id: rest for first, *rest in groups.values()}
    leaders, ended_ids = list(db.scalars(_WHOLE.where(among(Task.id, rests)).order_by(Task.number))), []
    for leader in leaders:
        change(db, leader)
        if rest := rests[leader.id]:
            ids = [row.id for row in rest]
            alike.follow_suit(db, leader, rest[0].state, ids)
            if leader.state in ENDED:
                ended_ids += ids
                like = target_of(leader)
                _log_end(db, leader, [like._replace(id=row.id, name=row.name) for row in rest])
    return leaders, ended_ids


def _cancel(why: Problem, db: Session, task: Task) -> None:
    if task.state == "held":
        _end(db, task, "cancelled", why)
    else:
        _set(task, "cancelling", why)
        runs.stop_runs(db, task, why)
        _follow(db, task)


def _reopen(_: Session, task: Task) -> None:
    task.failures, task.exit_code, task.ended_at = 0, None, None
    _begin_attempt(task)


def _release(db: Session, task: Task) -> None:
    earlier = [each.earlier for each in task.prerequisites]
    if broken := next((each for each in earlier if each.state in ("failed", "cancelled")), None):
        detail = f"It was to run after {broken.name}, which did not succeed."
        _end(db, task, "cancelled", Problem(code="prerequisite-failed", detail=detail))
    elif unfinished := next((each for each in earlier if each.state != "succeeded"), None):
        _set(task, "held", Problem(code="after-task", detail=f"It waits for {unfinished.name} to succeed."))
    elif task.start_at and task.start_at > now():
        _set(task, "held", Problem(code=START_TIME, detail="It waits for its start time."))
    else:
        _begin_attempt(task)


def _follow(db: Session, task: Task) -> None:
    if any(map(_is_spoilt, task.latest_runs)):
        runs.stop_runs(db, task, WITH_THE_OTHERS)
    states = {run.state for run in task.latest_runs if not is_lost(run)}
    if states <= DOWN:
        _conclude(db, task)
    elif task.state != "cancelling":
        _set(task, "queued" if states == {"queued"} else "starting" if states & {"queued", "starting"} else "running")


def _is_spoilt(run: Workload) -> bool:
    return run.state == "stopping" or (run.state in DOWN and run.reason_code != FINISHED)


def _conclude(db: Session, task: Task) -> None:
    for run in task.latest_runs:
        if run.attempt is None:
            runs.discard(run)
    spoilt = [run for run in task.latest_runs if _is_spoilt(run)]
    culprit = min(spoilt, key=_blame, default=task.latest_runs[0])
    exit_code = culprit.attempt.exit_code if culprit.attempt else None
    why = _why(task, culprit)
    if task.state == "cancelling":
        _end(db, task, "cancelled", None, exit_code)
    elif not spoilt:
        _end(db, task, "succeeded", None, exit_code)
    elif (pause_s := _pause_before_retry_s(db, task, culprit)) is not None:
        record_event(db, "task.requeued", _where_it_ran(task), why.detail)
        if pause_s:
            task.retry_at = now() + timedelta(seconds=pause_s)
            _set(task, "held", Problem(code=RETRY_PAUSE, detail=f"{why.detail} It is tried again after {pause_s} s."))
        else:
            _begin_attempt(task)
    else:
        _end(db, task, "failed", why, exit_code)


def _blame(run: Workload) -> tuple[bool, bool, datetime]:
    """The cause sorts first. The others often crash without it before their order to stop arrives."""
    ended_at = (run.attempt and run.attempt.ended_at) or now()
    return run.reason_code == WITH_THE_OTHERS.code, run.reason_code not in (PREEMPTED, DRAINED, SWITCHED), ended_at


def _pause_before_retry_s(db: Session, task: Task, culprit: Workload) -> int | None:
    """None where it gets no retry."""
    if task.attempt >= MAX_ATTEMPTS or culprit.attempt is None:
        return None
    if task.wish.preemptible and culprit.reason_code in (PREEMPTED, DRAINED):
        return 0
    if culprit.reason_code == TOO_OLD and task.attempt <= WITNESSES:  # only now is it known what its image needs
        return 0
    if culprit.reason_code in NOT_PULLED:
        miss = db.get(Miss, (task.owner_id, canonical(task.wish.image)))
        if miss and miss.at >= culprit.attempt.placed_at:  # it now keeps to the servers that have its image
            return 0
    has_run = any(run.attempt and run.attempt.started_at for run in task.latest_runs)
    if culprit.reason_code == ROOM_TAKEN and not has_run and task.attempt <= MOST_RACES_LOST:
        return 0
    task.failures += 1
    return min(FIRST_PAUSE_S << task.failures - 1, LONGEST_PAUSE_S) if task.failures <= task.retries else None


def _why(task: Task, run: Workload) -> Problem:
    rank = f"Rank {run.rank}: " if task.wish.servers > 1 else ""
    return Problem(code=run.reason_code or "stopped", detail=rank + (run.reason or "It was stopped."))


def _begin_attempt(task: Task) -> None:
    task.attempt, task.retry_at = task.attempt + 1, None
    task.runs.append(runs.new_run(task))
    _set(task, "queued")


def _end(db: Session, task: Task, state: State, why: Problem | None, exit_code: int | None = None) -> None:
    """One that was being cancelled has its reason already."""
    if task.state != "cancelling":
        _set(task, state, why)
    task.state, task.exit_code, task.retry_at, task.ended_at = state, exit_code, None, now()
    _log_end(db, task, [_where_it_ran(task)])


def _log_end(db: Session, task: Task, targets: list[Target]) -> None:
    record_events(db, f"task.{task.state}", targets, task.reason, "failed" if task.state == "failed" else "ok")


def _pass_on(db: Session, tasks: Sequence[Task], more_ids: Sequence[str] = ()) -> None:
    """The ends among them, to the tasks that wait for them and to their owners."""
    if "ended" in db.info and not more_ids:
        db.info["ended"] += [task for task in tasks if task.state in ENDED]
        return
    all_ended: list[Task] = []
    while ended := [task for task in tasks if task.state in ENDED]:  # not by recursion: a chain can be thousands long
        all_ended += ended
        later = db.connection().scalars(_LATER, {"ids": [*(task.id for task in ended), *more_ids]}).all()
        if not later:
            break
        # As an expression, the state keeps SQLite from going through all that are held by that index.
        tasks, more_ids = _change_all(db, _release, among(Task.id, later), (Task.state == "held").is_(True))
    telling.tell_ends(db, all_ended)


def _set(task: Task, state: State, why: Problem | None = None) -> None:
    task.state = state
    task.reason_code, task.reason = (why.code, why.detail) if why else (None, None)

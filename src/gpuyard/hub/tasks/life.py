"""The only place where a task's state changes.

Its functions take many tasks, and ask the database once for all of them: a sweep must not hold up the writer.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, joinedload, selectinload

from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks import runs, telling
from gpuyard.hub.tasks.states import ENDED, State
from gpuyard.hub.tasks.tables import Prerequisite, Task
from gpuyard.hub.workloads.states import DRAINED, FINISHED, MEMBER_LOST, PREEMPTED
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.cuda import TOO_OLD
from gpuyard.protocol.facts import Problem

_WITH_THE_OTHERS = Problem(code="member-ended", detail="It was stopped, as another of the task's servers failed.")
# For an inner join within the outer one, SQLite would first pair every run there ever was with its owner.
_RUNS = joinedload(Task.runs).joinedload(Workload.owner, innerjoin=False)
_WITH_RUNS = select(Task).options(_RUNS).where(Task.id.in_(bindparam("ids", expanding=True)))
MAX_ATTEMPTS = 1000
TO_RELEASE = select(Task).options(
    selectinload(Task.runs), selectinload(Task.prerequisites).selectinload(Prerequisite.earlier)
)


def target_of(task: Task) -> Target:
    return Target("task", task.id, task.name, task.owner_id, parent_id=task.sweep_id)


def _where_it_ran(task: Task) -> Target:
    return target_of(task)._replace(server_id=next((run.assigned_server_id for run in task.latest_runs), None))


def get(db: Session, task_id: str) -> Task:
    loaded: dict[str, Task] = db.info.get("tasks", {})
    return loaded.get(task_id) or db.scalars(select(Task).where(Task.id == task_id)).one()


def load(db: Session, workloads: Iterable[Workload]) -> None:
    """The tasks of many runs at once, so that `get` needs no query for them."""
    if ids := {workload.task_id for workload in workloads if workload.task_id}:
        db.info["tasks"] = {task.id: task for task in db.scalars(_WITH_RUNS, {"ids": list(ids)}).unique()}


def release(db: Session, tasks: Sequence[Task]) -> None:
    """Put held tasks in the queue, if they wait for nothing more. Load them with TO_RELEASE."""
    for task in tasks:
        _release(db, task)
    _pass_on(db, tasks)


def cancel(db: Session, tasks: Sequence[Task], why: Problem) -> None:
    """They have not ended."""
    for task in tasks:
        if task.state == "held":
            _end(db, task, "cancelled", why)
        else:
            _set(task, "cancelling", why)
            runs.stop_runs(db, task, why)
            _follow(db, task)
    _pass_on(db, tasks)


def reopen(db: Session, tasks: Sequence[Task]) -> None:
    """Give tasks that have failed their retries afresh."""
    for task in tasks:
        task.failures, task.exit_code, task.ended_at = 0, None, None
        _begin_attempt(task)


def follow(db: Session, task: Task) -> None:
    """Bring it up to its runs. They fail together: the first that does stops the rest."""
    if task.state not in ENDED and task.state != "held":
        _follow(db, task)
        _pass_on(db, [task])


def is_lost(run: Workload) -> bool:
    """Its task waits no longer for its server to confirm the stop."""
    return run.stop_reason is not None and run.stop_reason.code == MEMBER_LOST


def _release(db: Session, task: Task) -> None:
    earlier = [each.earlier for each in task.prerequisites]
    if broken := next((each for each in earlier if each.state in ("failed", "cancelled")), None):
        detail = f"It was to run after {broken.name}, which did not succeed."
        _end(db, task, "cancelled", Problem(code="prerequisite-failed", detail=detail))
    elif unfinished := next((each for each in earlier if each.state != "succeeded"), None):
        _set(task, "held", Problem(code="after-task", detail=f"It waits for {unfinished.name} to succeed."))
    elif task.start_at and task.start_at > now():
        _set(task, "held", Problem(code="start-time", detail="It waits for its start time."))
    else:
        _begin_attempt(task)


def _follow(db: Session, task: Task) -> None:
    if any(map(_is_spoilt, task.latest_runs)):
        runs.stop_runs(db, task, _WITH_THE_OTHERS)
    states = {run.state for run in task.latest_runs if not is_lost(run)}
    if states <= {"stopped", "failed"}:
        _conclude(db, task)
    elif task.state != "cancelling":
        _set(task, "queued" if states == {"queued"} else "starting" if states & {"queued", "starting"} else "running")


def _is_spoilt(run: Workload) -> bool:
    return run.state == "stopping" or (run.state in ("stopped", "failed") and run.reason_code != FINISHED)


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
    elif _goes_again(task, culprit):
        record_event(db, "task.requeued", _where_it_ran(task), why.detail)
        _begin_attempt(task)
    else:
        _end(db, task, "failed", why, exit_code)


def _blame(run: Workload) -> tuple[bool, bool, datetime]:
    """The cause sorts first. The others often crash without it before their order to stop arrives."""
    ended_at = (run.attempt and run.attempt.ended_at) or now()
    return run.reason_code == _WITH_THE_OTHERS.code, run.reason_code not in (PREEMPTED, DRAINED), ended_at


def _goes_again(task: Task, culprit: Workload) -> bool:
    if task.attempt >= MAX_ATTEMPTS or culprit.attempt is None:
        return False
    if task.wish.preemptible and culprit.reason_code in (PREEMPTED, DRAINED):
        return True
    if culprit.reason_code == TOO_OLD and task.attempt == 1:  # only now is it known what its image needs
        return True
    task.failures += 1
    return task.failures <= task.retries


def _why(task: Task, run: Workload) -> Problem:
    member = f"Member {run.rank}: " if task.wish.servers > 1 else ""
    return Problem(code=run.reason_code or "stopped", detail=member + (run.reason or "It was stopped."))


def _begin_attempt(task: Task) -> None:
    task.attempt += 1
    task.runs.append(runs.new_run(task))
    _set(task, "queued")


def _end(db: Session, task: Task, state: State, why: Problem | None, exit_code: int | None = None) -> None:
    """One that was being cancelled has its reason already."""
    if task.state != "cancelling":
        _set(task, state, why)
    task.state, task.exit_code, task.ended_at = state, exit_code, now()
    record_event(db, f"task.{state}", _where_it_ran(task), task.reason, "failed" if state == "failed" else "ok")


def _pass_on(db: Session, tasks: Sequence[Task]) -> None:
    """The ends among them, to the tasks that wait for them and to their owners."""
    all_ended: list[Task] = []
    while ended := [task for task in tasks if task.state in ENDED]:  # not by recursion: a chain can be thousands long
        all_ended += ended
        later = select(Prerequisite.task_id).where(Prerequisite.after_id.in_([task.id for task in ended]))
        tasks = [task for task in db.scalars(TO_RELEASE.where(Task.id.in_(later))) if task.state == "held"]
        for task in tasks:
            _release(db, task)
    telling.tell_ends(db, all_ended)


def _set(task: Task, state: State, why: Problem | None = None) -> None:
    task.state = state
    task.reason_code, task.reason = (why.code, why.detail) if why else (None, None)

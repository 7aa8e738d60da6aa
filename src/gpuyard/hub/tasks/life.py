"""The only place where a task's state changes."""

from collections import deque
from collections.abc import Iterable

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, joinedload

from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks import runs, telling
from gpuyard.hub.tasks.states import ENDED, State
from gpuyard.hub.tasks.tables import Prerequisite, Task
from gpuyard.hub.workloads.states import DRAINED, FINISHED, MEMBER_LOST, PREEMPTED
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.cuda import TOO_OLD
from gpuyard.protocol.facts import Problem

CANCELLED = Problem(code="cancelled", detail="It was cancelled.")
_WITH_THE_OTHERS = Problem(code="member-ended", detail="It was stopped, as another of the task's servers failed.")
_WITH_RUNS = select(Task).options(joinedload(Task.runs)).where(Task.id.in_(bindparam("ids", expanding=True)))
MAX_ATTEMPTS = 1000


def target_of(task: Task) -> Target:
    return Target("task", task.id, task.name, task.owner_id)


def get(db: Session, task_id: str) -> Task:
    loaded: dict[str, Task] = db.info.get("tasks", {})
    return loaded.get(task_id) or db.scalars(select(Task).where(Task.id == task_id)).one()


def load(db: Session, workloads: Iterable[Workload]) -> None:
    """The tasks of many runs at once, so that `get` needs no query for them."""
    if ids := {workload.task_id for workload in workloads if workload.task_id}:
        db.info["tasks"] = {task.id: task for task in db.scalars(_WITH_RUNS, {"ids": list(ids)}).unique()}


def release(db: Session, task: Task) -> None:
    """Put a held task in the queue, if it waits for nothing more."""
    earlier = [get(db, each.after_id) for each in task.prerequisites]
    if broken := next((each for each in earlier if each.state in ("failed", "cancelled")), None):
        _end(db, task, "cancelled", _after_broken(broken))
    elif unfinished := next((each for each in earlier if each.state != "succeeded"), None):
        _set(task, "held", Problem(code="after-task", detail=f"It waits for {unfinished.name} to succeed."))
    elif task.start_at and task.start_at > now():
        _set(task, "held", Problem(code="start-time", detail="It waits for its start time."))
    else:
        _begin_attempt(task)


def cancel(db: Session, task: Task) -> bool:
    """Answers False where it has ended already."""
    if task.state in ENDED:
        return False
    if task.state == "held":
        _end(db, task, "cancelled", CANCELLED)
    else:
        _set(task, "cancelling", CANCELLED)
        runs.stop_runs(db, task, CANCELLED)
        follow(db, task)
    return True


def reopen(db: Session, task: Task) -> None:
    """Give a task that has failed its retries afresh."""
    task.failures, task.exit_code, task.ended_at = 0, None, None
    release(db, task)


def follow(db: Session, task: Task) -> None:
    """Bring it up to its runs. They fail together: the first that does stops the rest."""
    if task.state in ENDED or task.state == "held":
        return
    if any(map(_is_spoilt, task.latest_runs)):
        runs.stop_runs(db, task, _WITH_THE_OTHERS)
    states = {run.state for run in task.latest_runs if not is_lost(run)}
    if states <= {"stopped", "failed"}:
        _conclude(db, task)
    elif task.state != "cancelling":
        _set(task, "queued" if states == {"queued"} else "starting" if states & {"queued", "starting"} else "running")


def is_lost(run: Workload) -> bool:
    """Its task waits no longer for its server to confirm the stop."""
    return run.stop_reason is not None and run.stop_reason.code == MEMBER_LOST


def _is_spoilt(run: Workload) -> bool:
    return run.state == "stopping" or (run.state in ("stopped", "failed") and run.reason_code != FINISHED)


def _conclude(db: Session, task: Task) -> None:
    for run in task.latest_runs:
        if run.attempt is None:
            runs.discard(run)
    spoilt = [run for run in task.latest_runs if _is_spoilt(run)]
    culprit = min(spoilt, key=lambda run: run.reason_code == _WITH_THE_OTHERS.code, default=task.latest_runs[0])
    exit_code = culprit.attempt.exit_code if culprit.attempt else None
    why = _why(task, culprit)
    if task.state == "cancelling":
        _end(db, task, "cancelled", CANCELLED, exit_code)
    elif not spoilt:
        _end(db, task, "succeeded", None, exit_code)
    elif _goes_again(task, culprit):
        record_event(db, "task.requeued", target_of(task), why.detail)
        _begin_attempt(task)
    else:
        _end(db, task, "failed", why, exit_code)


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


def _end(db: Session, first: Task, state: State, why: Problem | None, exit_code: int | None = None) -> None:
    first.exit_code = exit_code
    ending = deque([(first, state, why)])  # not by recursion, as a chain of tasks can be thousands long
    while ending:
        task, state, why = ending.popleft()
        if task.state in ENDED:
            continue
        _set(task, state, why)
        task.ended_at = now()
        record_event(db, f"task.{state}", target_of(task), task.reason, "failed" if state == "failed" else "ok")
        telling.tell_end(db, task, unasked=why is not CANCELLED)
        later = select(Task).join(Task.prerequisites).where(Prerequisite.after_id == task.id, Task.state == "held")
        for follower in db.scalars(later).all():
            if state == "succeeded":
                release(db, follower)
            else:
                ending.append((follower, "cancelled", _after_broken(task)))


def _after_broken(earlier: Task) -> Problem:
    return Problem(code="prerequisite-failed", detail=f"It was to run after {earlier.name}, which did not succeed.")


def _set(task: Task, state: State, why: Problem | None = None) -> None:
    task.state = state
    task.reason_code, task.reason = (why.code, why.detail) if why else (None, None)

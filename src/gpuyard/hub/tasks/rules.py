"""What people do to tasks."""

import re

from msgspec.structs import asdict
from sqlalchemy import Select, bindparam, func, select
from sqlalchemy.orm import Session, joinedload, lazyload, selectinload

from gpuyard.hub.auth.owners import seen_by
from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.code.rules import require_code
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.images.access import require_usable
from gpuyard.hub.log.act import Act
from gpuyard.hub.queue.nearest import require_possible
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import new_id, now
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.runs import new_run
from gpuyard.hub.tasks.schemas import NewTask
from gpuyard.hub.tasks.states import CANCELLED, UNENDED
from gpuyard.hub.tasks.tables import IS_UNENDED, Prerequisite, Task
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import Workload
from gpuyard.hub.workloads.variables import require_env, seal_env
from gpuyard.hub.workloads.wishes import checked, name_after, require_still_in_project
from gpuyard.protocol.facts import Problem

MAX_UNENDED_OF_A_USER = 10_000
_SCRIPT = re.compile(r"([A-Za-z0-9][\w-]*)\.(?:py|sh|R|jl|ipynb)(?!\S)", re.ASCII)
_UNENDED = select(func.count()).where(Task.owner_id == bindparam("owner_id"), IS_UNENDED)
_RUNS = joinedload(Task.runs).options(lazyload(Workload.owner), lazyload(Workload.project))  # the task has them
WITH_RUNS = select(Task).options(selectinload(Task.runs), selectinload(Task.prerequisites))
_ONE = select(Task).options(_RUNS, joinedload(Task.prerequisites)).where(Task.id == bindparam("id"))


def visible_to(actor: Actor) -> Select[Task]:
    return seen_by(actor, WITH_RUNS, Task.owner_id)


def find(db: Session, act: Act, task_id: str) -> Task:
    task = db.scalars(_ONE, {"id": task_id}).unique().first()
    if task is None or not act.actor.may_handle(task.owner_id):
        act.about("task", None, task_id)
        raise NotFound("no-such-task", "You have no task with that id.")
    act.target = life.target_of(task)
    return task


def submit(db: Session, act: Act, hub: Hub, new: NewTask) -> Task:
    task = draft(db, act, hub, new)
    require_room(db, task.owner, 1)
    hold(db, task, new)
    life.release(db, task)
    act.target, act.detail = life.target_of(task), f"Image {new.image}; GPUs: {new.gpus * new.servers}."
    return task


def draft(db: Session, act: Act, hub: Hub, new: NewTask) -> Task:
    """Checked, and not yet stored."""
    task_id, owner = new_id(), db.get_one(User, act.actor.user_id)
    name = new.name or name_after(_script_of(new) or new.image, task_id)
    act.about("task", None, name)
    wish, project = checked(db, act, hub, new)
    require_code(db, hub, owner.id, new.code_id)
    found = {each.id for each in db.scalars(visible_to(act.actor).where(Task.id.in_(new.after)))} if new.after else ()
    for after_id in new.after:
        if after_id not in found:
            raise Invalid("no-such-task", f"You have no task {after_id} for this one to run after.")
    task = Task(
        id=task_id,
        name=name,
        owner=owner,
        owner_id=owner.id,
        project=project,
        project_id=project.id if project else None,
        wish=wish,
        sealed_env=seal_env(hub.vault, new.env),
        created_at=now(),
    )
    require_possible(db, hub, new_run(task))
    return task


def _script_of(new: NewTask) -> str | None:
    """Nearly all of someone's tasks share an image, so their script tells them apart better."""
    found = _SCRIPT.search(" ".join(new.command or ())[:1000])
    return found[1] if found else None


def hold(db: Session, task: Task, new: NewTask) -> None:
    """Store it, outside the queue."""
    earlier = db.scalars(select(Task).where(Task.id.in_(new.after))).all() if new.after else ()
    task.retries, task.start_at, task.state, task.attempt, task.runs = new.retries, new.start_at, "held", 0, []
    task.prerequisites = [Prerequisite(after_id=each.id, earlier=each) for each in earlier]
    db.add(task)


def require_room(db: Session, owner: User, count: int) -> None:
    unended = db.scalar(_UNENDED, {"owner_id": owner.id}) or 0
    if unended + count > MAX_UNENDED_OF_A_USER:
        detail = f"You have {unended:,} tasks that wait or run, and can have {MAX_UNENDED_OF_A_USER:,}; let some end."
        raise Conflict("too-many-tasks", detail)


def require_still_possible(db: Session, hub: Hub, task: Task) -> None:
    """Or its next attempt would wait for ever, or hold GPUs only to fail."""
    require_usable(db, task.owner, task.wish.image)
    require_still_in_project(db, task.owner, task.project_id)
    require_code(db, hub, task.owner_id, task.wish.code_id)
    require_env(hub.vault, task)
    require_possible(db, hub, new_run(task))


def cancel(db: Session, act: Act, task_id: str) -> Task:
    task = find(db, act, task_id)
    if task.state not in UNENDED:
        raise Conflict("wrong-state", f"{task.name} has ended already.")
    life.cancel(db, [task], cancelled_by(act.actor, task.owner_id))
    return task


def cancelled_by(actor: Actor, owner_id: str) -> Problem:
    if actor.user_id == owner_id:
        return Problem(code=CANCELLED, detail="It was cancelled.")
    return Problem(code="cancelled-by-admin", detail=f"It was cancelled by {actor.name}.")


def run_again(db: Session, act: Act, hub: Hub, task_id: str) -> Task:
    """As a new task, with the rights of today."""
    old = find(db, act, task_id)
    if old.owner_id != act.actor.user_id:
        raise Conflict("not-yours", f"{old.name} belongs to {old.owner.username}, who alone can run it again.")
    wish = {name: value for name, value in asdict(old.wish).items() if name in NewTask.model_fields}
    rest = {"name": old.name, "project_id": old.project_id, "retries": old.retries, "env": require_env(hub.vault, old)}
    # Not validated: with its parameters, a sweep's run can be past the limits of a request's body.
    task = submit(db, act, hub, NewTask.model_construct(None, **wish, **rest))
    task.parameters = old.parameters
    return task

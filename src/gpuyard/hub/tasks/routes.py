from typing import Annotated

from fastapi import Query
from sqlalchemy import func, or_

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import MAX_NAME_LENGTH, Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.queue.dispatcher import Dispatcher
from gpuyard.hub.tasks import rules, tables
from gpuyard.hub.tasks.schemas import NewTask, ShownState, Task
from gpuyard.hub.tasks.states import ENDED
from gpuyard.hub.tasks.views import task_view
from gpuyard.hub.users.tables import User

router = api_router("tasks")
Viewing = Annotated[Call, taking(Action.VIEW_TASKS)]
Submitting = Annotated[Call, taking(Action.SUBMIT_TASK)]
Text = Annotated[str | None, Query(max_length=MAX_NAME_LENGTH)]


@router.post("/tasks", status_code=201)
async def submit_task(body: NewTask, call: Submitting) -> Task:
    """It queues. 422 where it could never fit."""
    return await call.create(Task, lambda db: task_view(rules.submit(db, call.act, call.hub, body), call.hub))


@router.get("/tasks")
async def list_tasks(
    paging: Paged,
    call: Viewing,
    state: Annotated[list[ShownState] | None, Query(max_length=8)] = None,
    name: Text = None,
    search: Annotated[str | None, Query(max_length=MAX_NAME_LENGTH, description="Part of a name or an owner.")] = None,
    owner: Text = None,
    sweep_id: Text = None,
    schedule_id: Text = None,
    in_sweep: bool | None = None,
) -> Page[Task]:
    """Newest first. An admin's list holds everyone's. One that is `unknown` is found under its last state."""
    await call.hub.service(Dispatcher).explained()
    task, query = tables.Task, rules.visible_to(call.actor)
    if state:
        in_state = task.state.in_([*state, *(["held"] if "queued" in state else [])])
        # By the index of states, SQLite would sort all that have ever ended.
        query = query.where(in_state.is_(True) if len(state) > 1 and not ENDED.isdisjoint(state) else in_state)
    if search:
        owned = task.owner.has(User.username.contains(search.lower(), autoescape=True))
        query = query.where(or_(func.lower(task.name).contains(search.lower(), autoescape=True), owned))
    if owner:
        query = query.where(task.owner.has(User.username == owner.lower()))
    if in_sweep is not None:
        query = query.where(task.sweep_id.is_not(None) if in_sweep else task.sweep_id.is_(None))
    for column, value in ((task.name, name), (task.sweep_id, sweep_id), (task.schedule_id, schedule_id)):
        query = query if value is None else query.where(column == value)
    return await call.read(
        lambda db: paging.of_rows(db, query, task.number, lambda row: task_view(row, call.hub), descending=True)
    )


@router.get("/tasks/{id}")
async def get_task(id: Id, call: Viewing) -> Task:
    await call.hub.service(Dispatcher).explained(id)
    return await call.read(lambda db: task_view(rules.find(db, call.act, id), call.hub))


@router.post("/tasks/{id}/cancel")
async def cancel_task(id: Id, call: Annotated[Call, taking(Action.CANCEL_TASK)]) -> Task:
    """409 where it has ended."""
    return await call.change(lambda db: task_view(rules.cancel(db, call.act, id), call.hub))


@router.post("/tasks/{id}/again", status_code=201)
async def run_task_again(id: Id, call: Submitting) -> Task:
    """A new task with the same request and code, and no start time or prerequisites."""
    return await call.create(Task, lambda db: task_view(rules.run_again(db, call.act, call.hub, id), call.hub))

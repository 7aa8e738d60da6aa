from typing import Annotated

from fastapi import Query
from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import MAX_NAME_LENGTH, Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.queue.dispatcher import Dispatcher
from gpuyard.hub.tasks import rules
from gpuyard.hub.tasks.finding import Filters, newest
from gpuyard.hub.tasks.names import Names
from gpuyard.hub.tasks.schemas import NewTask, ShownState, Task
from gpuyard.hub.tasks.views import task_view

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
    names, filters = call.hub.service(Names), Filters(state or (), name, search, owner, sweep_id, schedule_id, in_sweep)

    def page(db: Session) -> Page[Task]:
        rows = newest(db, names, call.actor, filters, *paging.wanted())
        return paging.of_found(rows, lambda row: row.number, lambda row: task_view(row, call.hub))

    return await call.read(page)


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

import json
from contextlib import suppress
from functools import partial
from typing import Annotated

from cronsim import CronSim

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import Conflict
from gpuyard.hub.schedules import rules
from gpuyard.hub.schedules.schemas import NewSchedule, Schedule, ScheduleChange
from gpuyard.hub.state import Hub
from gpuyard.hub.tasks import tables
from gpuyard.hub.tasks.routes import Viewing

router = api_router("tasks")
Changing = Annotated[Call, taking(Action.SCHEDULE_TASKS)]


def _view(hub: Hub, schedule: tables.Schedule) -> Schedule:
    derived = {
        "owner": schedule.owner.username,
        "explanation": CronSim(schedule.cron, schedule.created_at).explain(),
        "paused": schedule.next_at is None,
    }
    with suppress(Conflict):  # with a lost key it can still be listed and deleted
        task = json.loads(hub.vault.unseal(schedule.sealed_task))
        derived |= {"image": task["image"], "command": task["command"]}
    return Schedule.model_validate({name: getattr(schedule, name, None) for name in Schedule.model_fields} | derived)


@router.post("/schedules", status_code=201)
async def create_schedule(body: NewSchedule, call: Changing) -> Schedule:
    """A turn is skipped while the last one's task waits or runs."""
    return await call.create(Schedule, lambda db: _view(call.hub, rules.create(db, call.act, call.hub, body)))


@router.get("/schedules")
async def list_schedules(paging: Paged, call: Viewing) -> Page[Schedule]:
    """Newest first."""
    query, view = rules.visible_to(call.actor), partial(_view, call.hub)
    return await call.read(lambda db: paging.of_rows(db, query, tables.Schedule.number, view, descending=True))


@router.patch("/schedules/{id}")
async def change_schedule(id: Id, body: ScheduleChange, call: Changing) -> Schedule:
    return await call.change(lambda db: _view(call.hub, rules.set_paused(db, call.act, id, body.paused)))


@router.delete("/schedules/{id}", status_code=204)
async def delete_schedule(id: Id, call: Changing) -> None:
    """The tasks that it has submitted go on."""
    await call.change(lambda db: db.delete(rules.find(db, call.act, id)))

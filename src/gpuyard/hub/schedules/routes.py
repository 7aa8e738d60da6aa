from typing import Annotated

from cronsim import CronSim
from fastapi import APIRouter

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.schedules import rules
from gpuyard.hub.schedules.schemas import NewSchedule, Schedule, ScheduleChange
from gpuyard.hub.tasks import tables
from gpuyard.hub.tasks.routes import Viewing

router = APIRouter(tags=["tasks"])
Changing = Annotated[Call, taking(Action.SCHEDULE_TASKS)]


def _view(schedule: tables.Schedule) -> Schedule:
    derived = {
        "owner": schedule.owner.username,
        "explanation": CronSim(schedule.cron, schedule.created_at).explain(),
        "paused": schedule.next_at is None,
    }
    return Schedule.model_validate({name: getattr(schedule, name, None) for name in Schedule.model_fields} | derived)


@router.post("/schedules", status_code=201)
async def create_schedule(body: NewSchedule, call: Changing) -> Schedule:
    """A turn is skipped while the last one's task waits or runs."""
    return await call.create(Schedule, lambda db: _view(rules.create(db, call.act, call.hub, body)))


@router.get("/schedules")
async def list_schedules(paging: Paged, call: Viewing) -> Page[Schedule]:
    """Newest first."""
    query = rules.visible_to(call.actor)
    return await call.read(lambda db: paging.of_rows(db, query, tables.Schedule.number, _view, descending=True))


@router.patch("/schedules/{id}")
async def change_schedule(id: Id, body: ScheduleChange, call: Changing) -> Schedule:
    return await call.change(lambda db: _view(rules.set_paused(db, call.act, id, body.paused)))


@router.delete("/schedules/{id}", status_code=204)
async def delete_schedule(id: Id, call: Changing) -> None:
    """The tasks that it has submitted go on."""
    await call.change(lambda db: db.delete(rules.find(db, call.act, id)))

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.owners import seen_by
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.auth.rules import actor_now
from gpuyard.hub.errors import Conflict, NotFound, Refusal
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.notices.rules import add_among_few
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.schedules.schemas import NewSchedule
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks import rules as tasks
from gpuyard.hub.tasks.schemas import NewTask
from gpuyard.hub.tasks.states import UNENDED
from gpuyard.hub.tasks.tables import Schedule

MAX_SCHEDULES_OF_A_USER = 100
_STILL_RUNNING = "still-running"


def visible_to(actor: Actor) -> Select[Schedule]:
    return seen_by(actor, select(Schedule), Schedule.owner_id)


def find(db: Session, act: Act, schedule_id: str) -> Schedule:
    schedule = db.scalar(visible_to(act.actor).where(Schedule.id == schedule_id))
    if schedule is None:
        act.about("schedule", None, schedule_id)
        raise NotFound("no-such-schedule", "You have no schedule with that id.")
    act.target = _target_of(schedule)
    return schedule


def create(db: Session, act: Act, hub: Hub, new: NewSchedule) -> Schedule:
    model = tasks.draft(db, act, hub, new)
    if (db.scalar(select(func.count()).where(Schedule.owner_id == model.owner_id)) or 0) >= MAX_SCHEDULES_OF_A_USER:
        raise Conflict("too-many-schedules", f"You have {MAX_SCHEDULES_OF_A_USER} schedules; delete some first.")
    body = new.model_copy(update={"name": model.name}).model_dump_json(exclude={"cron", "time_zone"})
    schedule = Schedule(id=model.id, name=model.name, owner=model.owner, cron=new.cron, time_zone=new.time_zone)
    schedule.sealed_task, schedule.code_id = hub.vault.seal(body), model.wish.code_id
    schedule.next_at = next_turn(schedule, now())
    db.add(schedule)
    db.flush()
    act.target, act.detail = _target_of(schedule), f"{new.cron}, {new.time_zone}."
    return schedule


def set_paused(db: Session, act: Act, schedule_id: str, paused: bool) -> Schedule:
    schedule = find(db, act, schedule_id)
    schedule.next_at, act.detail = (None, "Paused.") if paused else (next_turn(schedule, now()), "Resumed.")
    return schedule


def next_turn(schedule: Schedule, after: datetime) -> datetime | None:
    return next(CronSim(schedule.cron, after.astimezone(ZoneInfo(schedule.time_zone))), None)


def take_turn(db: Session, hub: Hub, schedule: Schedule) -> None:
    """Turns that were missed while the hub was down make one task."""
    schedule.next_at = next_turn(schedule, now())
    try:
        with db.begin_nested():
            if schedule.last_task_id and life.get(db, schedule.last_task_id).state in UNENDED:
                raise Conflict(_STILL_RUNNING, "Its last task had not ended, so this turn was skipped.")
            act = Act(Action.SUBMIT_TASK, actor_now(db, Actor(schedule.owner.username, schedule.owner_id)))
            new = NewTask.model_validate_json(hub.vault.unseal(schedule.sealed_task))
            task = act.carry_out(db, lambda db: tasks.submit(db, act, hub, new))
        task.schedule_id, schedule.last_task_id, schedule.problem = schedule.id, task.id, None
    except Refusal as refusal:
        if refusal.code != _STILL_RUNNING and schedule.problem != str(refusal):
            _tell_skipped(db, schedule, refusal)
        schedule.problem = str(refusal)
        record_event(db, "schedule.skipped", _target_of(schedule), str(refusal), "failed")


def _tell_skipped(db: Session, schedule: Schedule, why: Refusal) -> None:
    detail = f"The schedule could not submit its task. {why}"
    add_among_few(db, Notice(user_id=schedule.owner_id, title=schedule.name, code="schedule-skipped", detail=detail))


def _target_of(schedule: Schedule) -> Target:
    return Target("schedule", schedule.id, schedule.name, schedule.owner_id)

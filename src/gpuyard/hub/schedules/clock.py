"""Releases the tasks whose time has come, and takes the schedules' turns."""

from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.schedules.rules import take_turn
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.tables import TIMERS, Schedule, Task

LONGEST_SLEEP_S = 60  # the clock can be set meanwhile
_WAITS_FOR_ITS_TIME = Task.reason_code.in_((life.START_TIME, life.RETRY_PAUSE))
_ITS_TIME = func.coalesce(Task.retry_at, Task.start_at)


async def follow_the_clock(hub: Hub) -> None:
    with hub.bus.watching(TIMERS) as timers:
        while True:
            due_at = await hub.store.read(_next_due)
            left_s = (due_at - now()).total_seconds() if due_at else LONGEST_SLEEP_S
            if left_s <= 0:
                await hub.store.write(lambda db: _do_what_is_due(db, hub))
            else:
                await timers.wait(min(left_s, LONGEST_SLEEP_S))


def _next_due(db: Session) -> datetime | None:
    task_at = db.scalar(select(func.min(_ITS_TIME)).where(Task.state == "held", _WAITS_FOR_ITS_TIME))
    return min(filter(None, [task_at, db.scalar(select(func.min(Schedule.next_at)))]), default=None)


def _do_what_is_due(db: Session, hub: Hub) -> None:
    life.release_all(db, _WAITS_FOR_ITS_TIME, now() >= _ITS_TIME)
    for schedule in db.scalars(select(Schedule).where(Schedule.next_at <= now())).all():
        take_turn(db, hub, schedule)

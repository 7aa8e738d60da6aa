"""Releases the tasks whose time has come, and takes the schedules' turns."""

from datetime import datetime, timedelta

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
    times = select(func.min(_ITS_TIME), func.max(Task.retry_at)).where(Task.state == "held", _WAITS_FOR_ITS_TIME)
    task_at, last_retry_at = db.execute(times).one()
    if last_retry_at and last_retry_at > _latest_retry():
        return now()
    return min(filter(None, [task_at, db.scalar(select(func.min(Schedule.next_at)))]), default=None)


def _latest_retry() -> datetime:
    """One beyond this was set before the clock was put back, and would wait for as long as that step."""
    return now() + timedelta(seconds=life.LONGEST_PAUSE_S)


def _do_what_is_due(db: Session, hub: Hub) -> None:
    life.release_all(db, _WAITS_FOR_ITS_TIME, (now() >= _ITS_TIME) | (Task.retry_at > _latest_retry()))
    due = select(Schedule).where(Schedule.next_at <= now()).order_by(Schedule.next_at, Schedule.number)
    for schedule in db.scalars(due).all():
        take_turn(db, hub, schedule)

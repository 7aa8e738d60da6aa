"""Checks each class before its lessons, and starts and stops its notebooks. All that it goes by is stored."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.tables import BOOKINGS, Booking, Occurrence
from gpuyard.hub.classes import notebooks, readiness, seats, timetable
from gpuyard.hub.classes.rehearsal import rehearse
from gpuyard.hub.classes.schemas import Readiness
from gpuyard.hub.classes.tables import CLASSES, Class, Seat
from gpuyard.hub.errors import Refusal
from gpuyard.hub.images.pulls import order_pull
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import record_event
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.state import Hub
from gpuyard.hub.store import base

logger = logging.getLogger("gpuyard.hub")
DAY_BEFORE, HOUR_BEFORE = timedelta(hours=24), timedelta(hours=1)
CHECKED = "class-checked"
_LONGEST_SLEEP = timedelta(seconds=60)  # the clock can be set meanwhile
_DURING_A_LESSON = timedelta(seconds=5)
_WHILE_A_START_IS_OWED = timedelta(seconds=1)
_REST_S = 0.1
_MOST_TOLD = 3


class _Duty(NamedTuple):
    tend: bool
    server_ids: dict[str, str]
    checks: dict[str, Readiness]  # by lesson id
    again_at: datetime


async def keep_timetables(hub: Hub) -> None:
    with hub.bus.watching(CLASSES, BOOKINGS, base.Topic("projects")) as changed:
        while True:
            again_at = await tick(hub, base.now())
            await asyncio.sleep(_REST_S)
            await changed.wait((again_at - base.now()).total_seconds() if again_at else None)


async def tick(hub: Hub, now: datetime) -> datetime | None:
    """Answers when there is more to do."""
    class_ids = await hub.store.read(lambda db: db.scalars(_concerned(now)).all())
    return min([await _see_to(hub, class_id, now) for class_id in class_ids], default=None)


def _concerned(now: datetime) -> Select[str]:
    """A class whose term is over costs nothing."""
    coming = select(Booking.project_id).join(Occurrence).where(Occurrence.state == "booked", Occurrence.ends_at > now)
    busy = select(Seat.class_id).where(notebooks.BUSY)
    return seats.PRESENT.with_only_columns(Class.id).where(Class.project_id.in_(coming) | Class.id.in_(busy))


async def _see_to(hub: Hub, class_id: str, now: datetime) -> datetime:
    try:
        duty = await hub.store.read(lambda db: _duty(db, hub.fleet, db.get_one(Class, class_id), now))
        if duty.tend:
            await hub.store.write(lambda db: notebooks.tend(db, hub, class_id, duty.server_ids, now))
        if duty.checks:
            await hub.store.write(lambda db: _announce(db, hub.fleet, class_id, duty.checks, now))
    except Exception:  # the other classes' lessons must still begin
        logger.exception("The class %s could not be seen to, and is tried again", class_id)
        return now + _DURING_A_LESSON
    return duty.again_at


def _duty(db: Session, fleet: Fleet, class_: Class, now: datetime) -> _Duty:
    lessons = db.scalars(timetable.ahead(class_, now).where(Occurrence.holds_from <= now + 2 * DAY_BEFORE)).all()
    in_lesson = any(lesson.holds_from <= now for lesson in lessons)
    counts = select(func.count(), func.count(Seat.start_at)).where(Seat.class_id == class_.id, notebooks.BUSY)
    busy, owed = db.execute(counts).one()
    checks = [
        (each.starts_at - by, each) for each in lessons if each.holds_from > now for by in (DAY_BEFORE, HOUR_BEFORE)
    ]
    due = dict.fromkeys(
        each for at, each in checks if at <= now and not (class_.checked_at and class_.checked_at >= at)
    )
    if due and not seats.attending(db, class_):  # a new class gets its roster a moment later
        due = {}
    moments = [*(at for at, _ in checks), *(at for each in lessons for at in (each.holds_from, each.ends_at))]
    pause = _WHILE_A_START_IS_OWED if owed else _DURING_A_LESSON if busy or in_lesson else _LONGEST_SLEEP
    return _Duty(
        tend=bool(busy or in_lesson),
        server_ids=_places(db, fleet, class_, now) if owed and not in_lesson else {},
        checks={lesson.id: readiness.check(db, fleet, class_, lesson, now) for lesson in due},
        again_at=min([now + pause, *(at for at in moments if at > now)]),
    )


def _places(db: Session, fleet: Fleet, class_: Class, now: datetime) -> dict[str, str]:
    """A container stays on its first server, so homework before the first lesson must begin where that will be."""
    lesson, template = timetable.next_lesson(db, class_, now), notebooks.template_of(db, class_.template_id)
    if lesson is None or template is None:
        return {}
    students = seats.attending(db, class_)
    starting = (notebooks.kept_container(fleet, class_, seat, template) for seat in students if seat.start_at)
    if all(container and container.assigned_server_id for container in starting):
        return {}
    return rehearse(db, fleet, class_, template, students, lesson).server_ids


def _announce(db: Session, fleet: Fleet, class_id: str, checks: dict[str, Readiness], now: datetime) -> None:
    """An hour before, the teachers hear only of trouble."""
    class_, superseded = db.get_one(Class, class_id), select(Notice).where(Notice.class_id == class_id)
    told_at, class_.checked_at = class_.checked_at, now
    earlier = db.scalars(superseded.where(Notice.code.startswith(CHECKED))).all()
    for lesson in db.scalars(select(Occurrence).where(Occurrence.id.in_(checks))).all():
        result = checks[lesson.id]
        _pull_image(db, fleet, class_, lesson)
        detail = " ".join([result.summary, *(finding.detail for finding in result.findings[:_MOST_TOLD])])
        record_event(db, "class.checked", seats.target_of(class_), detail, "ok" if result.ready else "failed")
        if not (result.ready and told_at and told_at >= lesson.starts_at - DAY_BEFORE):
            for notice in earlier:
                db.delete(notice)
            earlier = []
            for user_id in seats.teacher_ids(class_) or [lesson.booking.maker_id]:
                seats.tell(db, class_, user_id, f"{CHECKED}-{'ready' if result.ready else 'unready'}", detail)


def _pull_image(db: Session, fleet: Fleet, class_: Class, lesson: Occurrence) -> None:
    template = notebooks.template_of(db, class_.template_id)
    if template and (lacking := readiness.lacking_image(fleet, template.image, lesson)):
        with suppress(Refusal):  # then it is fetched with the first start, as for any container
            order_pull(db, fleet, lesson.booking.maker, template.image, [server.id for server in lacking])

"""Checks each class before its lessons, and starts and stops its notebooks. All that it goes by is stored."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.tables import BOOKINGS, Occurrence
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

DAY_BEFORE, HOUR_BEFORE = timedelta(hours=24), timedelta(hours=1)
CHECKED = "class-checked"
_LONGEST_SLEEP = timedelta(seconds=60)  # the clock can be set meanwhile
_DURING_A_LESSON = timedelta(seconds=5)
_WHILE_A_START_IS_OWED = timedelta(seconds=1)
_REST_S = 0.1


class _Duty(NamedTuple):
    class_id: str
    tend: bool
    server_ids: dict[str, str]
    check: Readiness | None
    again_at: datetime


async def keep_timetables(hub: Hub) -> None:
    with hub.bus.watching(CLASSES, BOOKINGS, base.Topic("projects")) as changed:
        while True:
            again_at = await tick(hub, base.now())
            await asyncio.sleep(_REST_S)
            await changed.wait((again_at - base.now()).total_seconds() if again_at else None)


async def tick(hub: Hub, now: datetime) -> datetime | None:
    """Answers when there is more to do."""
    await seats.catch_up(hub.store)
    duties = await hub.store.read(
        lambda db: [_duty(db, hub.fleet, each, now) for each in db.scalars(seats.PRESENT).all()]
    )
    for duty in duties:
        if duty.tend:
            await hub.store.write(
                partial(notebooks.tend, hub=hub, class_id=duty.class_id, server_ids=duty.server_ids, now=now)
            )
        if duty.check:
            await hub.store.write(
                partial(_announce, fleet=hub.fleet, class_id=duty.class_id, result=duty.check, now=now)
            )
    return min((duty.again_at for duty in duties), default=None)


def _duty(db: Session, fleet: Fleet, class_: Class, now: datetime) -> _Duty:
    lessons = db.scalars(timetable.ahead(class_, now).where(Occurrence.holds_from <= now + 2 * DAY_BEFORE)).all()
    in_lesson = any(lesson.holds_from <= now for lesson in lessons)
    busy, owed = db.execute(
        select(func.count(), func.count(Seat.start_at)).where(Seat.class_id == class_.id, notebooks.BUSY)
    ).one()
    checks = [
        lesson.starts_at - before
        for lesson in lessons
        if lesson.holds_from > now
        for before in (DAY_BEFORE, HOUR_BEFORE)
    ]
    is_due = any(at <= now and (class_.checked_at is None or class_.checked_at < at) for at in checks)
    moments = [*checks, *(at for lesson in lessons for at in (lesson.holds_from, lesson.ends_at))]
    pause = _WHILE_A_START_IS_OWED if owed else _DURING_A_LESSON if busy or in_lesson else _LONGEST_SLEEP
    return _Duty(
        class_id=class_.id,
        tend=bool(busy or in_lesson),
        server_ids=_places(db, fleet, class_, now) if owed and not in_lesson else {},
        # A new class gets its roster a moment later.
        check=readiness.check(db, fleet, class_, now)
        if is_due and not in_lesson and seats.attending(db, class_)
        else None,
        again_at=min([now + pause, *(at for at in moments if at > now)]),
    )


def _places(db: Session, fleet: Fleet, class_: Class, now: datetime) -> dict[str, str]:
    """A container stays on its first server, so homework before the first lesson must begin where that will be."""
    lesson, template = timetable.next_lesson(db, class_, now), notebooks.template_of(db, class_.template_id)
    if lesson is None or template is None:
        return {}
    return rehearse(db, fleet, class_, template, seats.attending(db, class_), lesson).server_ids


def _announce(db: Session, fleet: Fleet, class_id: str, result: Readiness, now: datetime) -> None:
    """An hour before, the teachers hear only of trouble."""
    class_ = db.get_one(Class, class_id)
    lesson, template = timetable.next_lesson(db, class_, now), notebooks.template_of(db, class_.template_id)
    told_at, class_.checked_at = class_.checked_at, now
    if lesson is None:
        return
    maker = lesson.booking.maker
    if template and (lacking := readiness.lacking_image(fleet, template.image, lesson)):
        with suppress(Refusal):  # then it is fetched with the first start, as for any container
            order_pull(db, fleet, maker, template.image, [server.id for server in lacking])
    detail = " ".join([result.summary, *(finding.detail for finding in result.findings[:3])])
    record_event(db, "class.checked", seats.target_of(class_), detail, "ok" if result.ready else "failed")
    if result.ready and told_at and told_at >= lesson.starts_at - DAY_BEFORE:
        return
    for old in db.scalars(select(Notice).where(Notice.class_id == class_id, Notice.code.startswith(CHECKED))).all():
        db.delete(old)
    for user_id in seats.teacher_ids(class_) or [maker.id]:
        seats.tell(db, class_, user_id, f"{CHECKED}-{'ready' if result.ready else 'unready'}", detail)

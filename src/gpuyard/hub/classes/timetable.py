"""A lesson is an occurrence of one of the class's bookings."""

from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.tables import Booking, Occurrence
from gpuyard.hub.bookings.times import span_in_words
from gpuyard.hub.classes import schemas
from gpuyard.hub.classes.tables import Class
from gpuyard.hub.homes.moves import name_of
from gpuyard.hub.live.fleet import Fleet


def bookings_of(class_: Class) -> Select[Booking]:
    own = select(Booking).where(Booking.project_id == class_.project_id, Booking.for_class)
    return own.where(Booking.cancelled_at.is_(None))


def lessons_of(class_: Class) -> Select[Occurrence]:
    return select(Occurrence).where(Occurrence.booking_id.in_(bookings_of(class_).with_only_columns(Booking.id)))


def ahead(class_: Class, now: datetime) -> Select[Occurrence]:
    """With the one under way."""
    return (
        lessons_of(class_).where(Occurrence.state == "booked", Occurrence.ends_at > now).order_by(Occurrence.starts_at)
    )


def next_lesson(db: Session, class_: Class, now: datetime) -> Occurrence | None:
    return db.scalar(ahead(class_, now).limit(1))


def under_way(db: Session, class_: Class, now: datetime) -> Occurrence | None:
    """From when its notebooks start. Where one follows another at once, the later."""
    return next(reversed(db.scalars(ahead(class_, now).where(Occurrence.holds_from <= now)).all()), None)


def in_words(lesson: Occurrence) -> str:
    return span_in_words(lesson.starts_at, lesson.ends_at, ZoneInfo(lesson.booking.time_zone))


def view(fleet: Fleet, lesson: Occurrence) -> schemas.Lesson:
    return schemas.Lesson(
        id=lesson.id,
        booking_id=lesson.booking_id,
        weekly=lesson.booking.weekly_until is not None,
        state=lesson.state,
        holds_from=lesson.holds_from,
        starts_at=lesson.starts_at,
        ends_at=lesson.ends_at,
        gpus=len(lesson.gpus),
        servers=sorted({name_of(fleet, gpu.server_id) for gpu in lesson.gpus}),
    )

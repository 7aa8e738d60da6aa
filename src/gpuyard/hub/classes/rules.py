"""Setting a class up, and changing it."""

import re
import unicodedata
from datetime import datetime
from itertools import count

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings import rules as bookings
from gpuyard.hub.bookings.schemas import BookingChange, NewBooking
from gpuyard.hub.bookings.stock import Stock
from gpuyard.hub.bookings.tables import Booking, Occurrence
from gpuyard.hub.classes import notebooks, seats, timetable
from gpuyard.hub.classes.schemas import (
    MAX_TIMETABLE_ROWS,
    ClassChange,
    NewClass,
    NewLesson,
)
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.errors import Conflict, Invalid, NotFound
from gpuyard.hub.log.act import Act
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.projects import rules as projects
from gpuyard.hub.projects.schemas import NewProject, ProjectChange
from gpuyard.hub.state import Hub
from gpuyard.protocol.facts import Problem

_FOLDERS = "gpuyard-classes"  # a manager names the class, so this is a name that no home has of its own
_MOST_FOLDER_CHARACTERS = 40
_DELETED = Problem(code="class-deleted", detail="Its class was deleted; its files are kept.")


def create(db: Session, act: Act, hub: Hub, new: NewClass, now: datetime) -> Class:
    act.about("class", None, new.name)
    template_name = _require_template(db, new.template_id)
    project = projects.create(db, _part_of(act), NewProject(name=new.name, members=new.students, managers=new.teachers))
    students = max(new.expected_students, seats.student_count(project))
    per_gpu = new.students_per_gpu or _fitting_part(db, hub, new, students)
    class_ = Class(
        project=project,
        template_id=new.template_id,
        students_per_gpu=per_gpu,
        lead_minutes=new.lead_minutes,
        folder=_free_folder(db, new.name),
    )
    db.add(class_)
    db.flush()
    booked = [_book(db, act, hub, class_, lesson, students, now) for lesson in new.lessons]
    act.target = seats.target_of(class_)
    act.detail = " ".join([f"Template {template_name}; {students} students, {per_gpu} on a GPU.", *booked])
    return class_


def change(db: Session, act: Act, hub: Hub, class_id: str, change: ClassChange, now: datetime) -> Class:
    class_, said = seats.find_taught(db, act, class_id), []
    if change.name not in (None, class_.project.name):
        projects.change(db, _part_of(act), class_.project_id, ProjectChange(name=change.name))
        for booking in db.scalars(timetable.bookings_of(class_)):
            booking.name = class_.project.name
        said.append(f"Renamed to {change.name}.")
    if change.template_id and change.template_id != class_.template_id:
        said.append(f"Template {_require_template(db, change.template_id)}.")
        class_.template_id, class_.checked_at = change.template_id, None
    if change.students_per_gpu and change.students_per_gpu != class_.students_per_gpu:
        class_.students_per_gpu = change.students_per_gpu
        said.append(f"{change.students_per_gpu} students on a GPU.")
    if change.gpus:
        later = timetable.lessons_of(class_).where(Occurrence.holds_from > now, Occurrence.state == "booked")
        ids = {lesson.booking_id for lesson in db.scalars(later)}
        if not ids:
            raise Conflict("no-lesson", "Every lesson has begun or is over, so there is none to book GPUs for.")
        for booking_id in sorted(ids):
            bookings.change(db, _part_of(act), hub, booking_id, BookingChange(gpus=change.gpus), now)
        said.append(f"GPUs booked: {change.gpus}.")
    act.detail = " ".join(said)
    return class_


def delete(db: Session, act: Act, hub: Hub, class_id: str, now: datetime) -> None:
    """The students keep their containers and their files."""
    class_ = seats.find_taught(db, act, class_id)
    for booking in db.scalars(timetable.bookings_of(class_)).all():
        bookings.call_off(booking, now)
    for seat in db.scalars(select(Seat).where(Seat.class_id == class_.id)).all():
        notebooks.stop(db, seat, _DELETED)
    for notice in db.scalars(select(Notice).where(Notice.class_id == class_.id)).all():
        db.delete(notice)  # it would lead to a page that is gone
    class_.project.deleted_at, class_.project.members, class_.checked_at = now, [], now
    act.detail = "Deleted."


def add_lesson(db: Session, act: Act, hub: Hub, class_id: str, lesson: NewLesson, now: datetime) -> Class:
    class_ = seats.find_taught(db, act, class_id)
    if len({each.booking_id for each in db.scalars(timetable.ahead(class_, now))}) >= MAX_TIMETABLE_ROWS:
        raise Conflict("too-many-lessons", f"A timetable has {MAX_TIMETABLE_ROWS} rows at most, each once or weekly.")
    act.detail = _book(db, act, hub, class_, lesson, len(seats.attending(db, class_)), now)
    class_.checked_at = None
    return class_


def skip_lesson(db: Session, act: Act, hub: Hub, class_id: str, lesson_id: str, skipped: bool, now: datetime) -> None:
    lesson = _find_lesson(db, seats.find_taught(db, act, class_id), lesson_id)
    bookings.skip(db, _part_of(act), hub, lesson.booking_id, lesson.day, now, skipped=skipped)
    act.detail = f"{'Skipped' if skipped else 'Restored'} {timetable.in_words(lesson)}."


def remove_lessons(db: Session, act: Act, class_id: str, lesson_id: str, now: datetime) -> None:
    lesson = _find_lesson(db, seats.find_taught(db, act, class_id), lesson_id)
    bookings.call_off(lesson.booking, now)
    act.detail = f"Removed {timetable.in_words(lesson)}{', in every week' * bool(lesson.booking.weekly_until)}."


def _find_lesson(db: Session, class_: Class, lesson_id: str) -> Occurrence:
    if lesson := db.scalar(timetable.lessons_of(class_).where(Occurrence.id == lesson_id)):
        return lesson
    raise NotFound("no-such-lesson", f"{class_.project.name} has no lesson with that id.")


def _book(db: Session, act: Act, hub: Hub, class_: Class, lesson: NewLesson, students: int, now: datetime) -> str:
    gpus = lesson.gpus or seats.gpus_for(students, class_.students_per_gpu)
    own = {"name": class_.project.name, "project_id": class_.project_id, "lead_minutes": class_.lead_minutes}
    new = NewBooking.model_validate(lesson.model_dump() | own | {"gpus": gpus})
    booking, _ = bookings.book(db, _part_of(act), hub, new, now, for_class=True)
    weekly = f", weekly until {booking.weekly_until}" * bool(booking.weekly_until)
    return f"GPUs booked for {timetable.in_words(booking.occurrences[0])}{weekly}: {gpus}."


def _fitting_part(db: Session, hub: Hub, new: NewClass, students: int) -> int:
    def bookable(gpu_models: tuple[str, ...] = (), server_ids: tuple[str, ...] = ()) -> int:
        return len(Stock(db, hub.fleet, Booking(gpu_models=gpu_models, server_ids=server_ids, mig=False)).candidates)

    gpus = min((each.gpus or bookable(each.gpu_models, each.server_ids) for each in new.lessons), default=bookable())
    return seats.students_on_a_gpu(students, gpus)


def _part_of(act: Act) -> Act:
    """For another feature's rule, which would name its own target in the log."""
    return Act(act.action, act.actor, act.address)


def _require_template(db: Session, template_id: str) -> str:
    template = notebooks.template_of(db, template_id)
    if template is None:
        raise Invalid("no-such-template", "There is no template with that template_id.")
    if not template.port:
        raise Invalid("no-web-app", f"{template.name} has no page to open; choose a template such as JupyterLab.")
    return template.name


def _free_folder(db: Session, name: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).lower())
    stem = "-".join(words)[:_MOST_FOLDER_CHARACTERS].strip("-") or "class"
    taken = set(db.scalars(select(Class.folder)))
    return next(folder for n in count(1) if (folder := f"{_FOLDERS}/{stem}{f'-{n}' * (n > 1)}") not in taken)

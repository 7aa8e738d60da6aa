from functools import partial
from typing import Annotated

from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.classes import board, readiness, rules, schemas, seats, tables, timetable, views
from gpuyard.hub.classes.schemas import Class, Lesson, Student
from gpuyard.hub.store.base import now

router = api_router("classes")
Viewing = Annotated[Call, taking(Action.VIEW_CLASSES)]
Watching = Annotated[Call, taking(Action.WATCH_CLASS)]
Managing = Annotated[Call, taking(Action.MANAGE_CLASSES)]


def _view(db: Session, call: Call, class_: tables.Class) -> Class:
    return views.class_view(db, call.hub, call.actor, class_, now())


@router.post("/classes", status_code=201)
async def create_class(body: schemas.NewClass, call: Managing) -> Class:
    """With a project of the same name, and a booking for each lesson. If one is refused, nothing is made."""
    return await call.create(Class, lambda db: _view(db, call, rules.create(db, call.act, call.hub, body, now())))


@router.get("/classes")
async def list_classes(paging: Paged, call: Viewing) -> Page[Class]:
    """Those that you attend or teach. An admin's list holds all."""
    query = seats.visible_to(call.actor)
    return await call.read(lambda db: paging.of_rows(db, query, tables.Class.id, partial(_view, db, call)))


@router.get("/classes/{id}")
async def get_class(id: Id, call: Viewing) -> Class:
    return await call.read(lambda db: _view(db, call, seats.find(db, call.act, id)))


@router.patch("/classes/{id}")
async def change_class(id: Id, body: schemas.ClassChange, call: Managing) -> Class:
    """Its students and teachers are changed as its project's members and managers."""
    return await call.change(lambda db: _view(db, call, rules.change(db, call.act, call.hub, id, body, now())))


@router.delete("/classes/{id}", status_code=204)
async def delete_class(id: Id, call: Managing) -> None:
    """With its project, bookings, hand-outs and collections. Students keep their containers and their files."""
    await call.change(lambda db: rules.delete(db, call.act, call.hub, id, now()))


@router.get("/classes/{id}/lessons")
async def list_lessons(id: Id, paging: Paged, call: Viewing) -> Page[Lesson]:
    def listing(db: Session) -> Page[Lesson]:
        lessons = db.scalars(timetable.lessons_of(seats.find(db, call.act, id))).all()
        return paging.of_values(
            lessons, lambda each: f"{each.starts_at}{each.id}", partial(timetable.view, call.hub.fleet)
        )

    return await call.read(listing)


@router.post("/classes/{id}/lessons", status_code=201)
async def add_lesson(id: Id, body: schemas.NewLesson, call: Managing) -> Class:
    return await call.create(
        Class, lambda db: _view(db, call, rules.add_lesson(db, call.act, call.hub, id, body, now()))
    )


@router.patch("/classes/{id}/lessons/{lesson_id}", status_code=204)
async def skip_lesson(id: Id, lesson_id: Id, body: schemas.LessonChange, call: Managing) -> None:
    """Gives up this one week, or books it again."""
    await call.change(lambda db: rules.skip_lesson(db, call.act, call.hub, id, lesson_id, body.skipped, now()))


@router.delete("/classes/{id}/lessons/{lesson_id}", status_code=204)
async def remove_lessons(id: Id, lesson_id: Id, call: Managing) -> None:
    """A weekly one is removed from every week."""
    await call.change(lambda db: rules.remove_lessons(db, call.act, id, lesson_id, now()))


@router.get("/classes/{id}/readiness")
async def check_class(id: Id, call: Watching) -> schemas.Readiness:
    """The scheduler's word on the next lesson, as things stand now."""

    def check(db: Session) -> schemas.Readiness:
        class_ = seats.find_taught(db, call.act, id)
        return readiness.check(db, call.hub.fleet, class_, timetable.next_lesson(db, class_, now()), now())

    return await call.read(check)


@router.get("/classes/{id}/students")
async def list_students(id: Id, paging: Paged, call: Watching) -> Page[Student]:
    """The board. A notebook is opened as any container's port is."""

    def listing(db: Session) -> Page[Student]:
        students = views.student_views(db, call.hub, seats.find_taught(db, call.act, id), now())
        return paging.of_values(students, lambda student: student.username, lambda student: student)

    page = await call.read(listing)
    await call.hub.service(views.Loads).fill_in(page.items)
    return page


@router.post("/classes/{id}/start", status_code=202)
async def start_own_notebook(id: Id, call: Annotated[Call, taking(Action.START_NOTEBOOK)]) -> Class:
    """A student's own, in a lesson or between two."""
    return await call.change(lambda db: _view(db, call, board.start_own(db, call.act, id, now())))


@router.post("/classes/{id}/restart", status_code=204)
async def restart_notebooks(
    id: Id, body: schemas.Restart, call: Annotated[Call, taking(Action.RESTART_NOTEBOOK)]
) -> None:
    await call.change(lambda db: board.restart(db, call.act, call.hub.fleet, id, body, now()))


@router.post("/classes/{id}/extend", status_code=204)
async def extend_notebooks(
    id: Id, body: schemas.Extension, call: Annotated[Call, taking(Action.EXTEND_NOTEBOOK)]
) -> None:
    """Outside a lesson, it starts them for so long. It books nothing, so another's booking can cut it short."""
    await call.change(lambda db: board.extend(db, call.act, id, body, now()))


@router.post("/classes/{id}/stop", status_code=204)
async def stop_notebooks(id: Id, body: schemas.Whom, call: Annotated[Call, taking(Action.STOP_NOTEBOOK)]) -> None:
    await call.change(lambda db: board.stop(db, call.act, id, body))

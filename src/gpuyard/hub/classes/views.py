"""A class and its students, in the API's shape."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Actor
from gpuyard.hub.bookings.tables import Occurrence
from gpuyard.hub.classes import files, notebooks, readiness, schemas, seats, timetable
from gpuyard.hub.classes.tables import Class, Handout, Seat
from gpuyard.hub.errors import Refusal
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.projects.rules import managers_of
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.schemas import Load
from gpuyard.hub.workloads.views import placement_fields
from gpuyard.protocol import load

LOAD_FRESH_S = 2
LOAD_TIMEOUT_S = 2


def class_view(db: Session, hub: Hub, actor: Actor, class_: Class, now: datetime) -> schemas.Class:
    template, lesson = notebooks.template_of(db, class_.template_id), timetable.next_lesson(db, class_, now)
    seat = seats.own(db, actor, class_)
    count, teaches = seats.student_count(class_.project), seats.teaches(db, actor, class_)
    delay = None
    if teaches and lesson and lesson.holds_from <= now:
        delay = next((each.detail for each in readiness.others_leaving(db, hub.fleet, class_, lesson, now)), None)
    return schemas.Class(
        id=class_.id,
        name=class_.project.name,
        project_id=class_.project_id,
        teachers=sorted(managers_of(class_.project)),
        template_id=class_.template_id,
        template_name=template.name if template else None,
        students_per_gpu=class_.students_per_gpu,
        lead_minutes=class_.lead_minutes,
        folder=class_.folder,
        student_count=count,
        gpus_needed=seats.gpus_for(count, class_.students_per_gpu),
        lesson=timetable.view(hub.fleet, lesson) if lesson else None,
        delay=delay,
        you_teach=teaches,
        notebook=_notebook(hub, seat, timetable.under_way(db, class_, now), now) if seat else None,
    )


def student_views(db: Session, hub: Hub, class_: Class, now: datetime) -> list[schemas.Student]:
    """Without `load`."""
    lesson, handouts = timetable.under_way(db, class_, now), files.handouts_of(db, class_.id)

    def view(seat: Seat) -> schemas.Student:
        container, limits = notebooks.container_of(seat), None
        server = hub.fleet.find(container.assigned_server_id) if container else None
        if container and container.state == "running" and container.attempt and server:
            limits = Load.model_validate(server.limits_of(container.attempt.spec))
        owed = sum(handout.number > (seat.handed_out or 0) for handout in handouts)
        return schemas.Student(
            id=seat.user_id,
            username=seat.user.username,
            full_name=seat.user.full_name,
            disabled=seat.user.disabled,
            signs_in_with=seat.user.signs_in_with,
            notebook=_notebook(hub, seat, lesson, now),
            opened_at=seat.opened_at,
            load=None,
            limits=limits,
            handouts_owed=owed,
            handout_problem=seat.handout_problem if owed else None,
        )

    return [view(seat) for seat in seats.of_class(db, class_)]


def handout_viewer(db: Session, class_: Class) -> Callable[[Handout], schemas.Handout]:
    students = seats.of_class(db, class_)
    reachable = set(db.scalars(select(Seat.user_id).where(Seat.class_id == class_.id, files.HAS_HOME)))

    def view(handout: Handout) -> schemas.Handout:
        waiting = [seat for seat in students if (seat.handed_out or 0) < handout.number]
        return schemas.Handout(
            id=handout.id,
            name=handout.name,
            file_count=handout.file_count,
            size_bytes=handout.size_bytes,
            created_at=handout.created_at,
            student_count=len(students),
            waiting=[seat.user.username for seat in waiting],
            under_way_count=sum(seat.user_id in reachable and not seat.handout_problem for seat in waiting),
        )

    return view


def _notebook(hub: Hub, seat: Seat, lesson: Occurrence | None, now: datetime) -> schemas.Notebook:
    container, path = notebooks.container_of(seat), None
    fields = placement_fields(container, hub) if container else {}
    state, reason = fields.get("state", "stopped"), fields.get("reason")
    is_awaited = lesson and seat.lesson_at != lesson.holds_from and not seat.user.disabled  # by the clock's next look
    if not notebooks.is_up(seat):
        if seat.problem:
            state, reason = "failed", seat.problem
        if (is_awaited or (seat.start_at and seat.tries == 0)) and state != "unknown":
            state, reason = "starting", None
        elif seat.start_at:
            reason = f"{reason or ''} It is tried again shortly.".strip()
    if container and state == "queued" and (server := hub.fleet.find(container.wish.server_id)):
        reason = f"It waits for {server.name}, where the lessons are. {reason}"
    if fields.get("pull"):
        reason = "Its server is downloading the software, which is needed only the first time."
    if container and (app := container.wish.app):
        path = f"/open/{container.id}/{app.port}/"
    return schemas.Notebook(
        container_id=container.id if container else None,
        state=state,
        reason=reason,
        server_name=fields.get("server_name"),
        simulated=fields.get("simulated", False),
        open_path=path,
        runs_until=notebooks.runs_until(seat, lesson, now) if seat.held else None,
    )


class Loads:
    """What containers use now, asked of their agents once for all who look at a board."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._asked: dict[str, tuple[float, asyncio.Task[Load | None]]] = {}

    async def fill_in(self, students: Iterable[schemas.Student]) -> None:
        now_s = time.monotonic()
        self._asked = {id_: asked for id_, asked in self._asked.items() if now_s - asked[0] < LOAD_FRESH_S}
        servers, answers = {server.name: server for server in self._hub.fleet.servers()}, []
        for student in students:
            id_, server = student.notebook.container_id, servers.get(student.notebook.server_name or "")
            if id_ and server and student.notebook.state == "running":
                if id_ not in self._asked:
                    self._asked[id_] = now_s, asyncio.create_task(_load_of(server, id_))
                answers.append((student, self._asked[id_][1]))
        for student, answer in answers:
            student.load = await asyncio.shield(answer)


async def _load_of(server: LiveServer, workload_id: str) -> Load | None:
    with suppress(Refusal):
        question = load.ReadLoad(workload_id=workload_id, only_latest=True)
        if samples := (await server.require_link().call(question, load.LoadSeries, LOAD_TIMEOUT_S)).samples:
            return Load.model_validate(samples[-1].load)
    return None

"""A student's one container. People only say what is owed; `tend` does it, so a restart of the hub loses nothing."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import SYSTEM, Action
from gpuyard.hub.bookings.tables import Occurrence
from gpuyard.hub.classes import seats, timetable
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.errors import Conflict, Refusal
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import Act, record_event
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import new_id
from gpuyard.hub.templates.schemas import NewTemplate
from gpuyard.hub.templates.tables import Template
from gpuyard.hub.workloads import rules as workloads
from gpuyard.hub.workloads.schemas import NewContainer, StartOptions
from gpuyard.hub.workloads.states import DRAINED, HOLDING, IDLE, WANTED
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import SWITCHED, TIME_LIMIT
from gpuyard.scheduler.model import WHOLE

RETRY_AFTER = (timedelta(seconds=10), timedelta(seconds=45), timedelta(minutes=3))
BUSY = or_(Seat.held, Seat.start_at.is_not(None))
NO_TEMPLATE = "The class's template was deleted; its teacher can choose another."
_OVER = Problem(code="lesson-over", detail="The lesson is over; its files are kept.")
_LEFT = Problem(code="left-class", detail="Its owner is no longer in the class; its files are kept.")
_REFIT = Problem(code="lesson-restart", detail="It starts again, with the lesson's size and no time limit.")


def template_of(db: Session, template_id: str) -> NewTemplate | None:
    values = db.scalar(select(Template.values).where(Template.id == template_id))
    return NewTemplate.model_validate(values) if values else None


def share_of(class_: Class) -> float | None:
    """Rounded down, so that three thirds fit one GPU."""
    return WHOLE // class_.students_per_gpu / WHOLE if class_.students_per_gpu > 1 else None


def container_of(seat: Seat) -> Workload | None:
    return seat.workload if seat.workload and not seat.workload.deleting else None


def kept_container(fleet: Fleet, class_: Class, seat: Seat, template: NewTemplate) -> Workload | None:
    """The one that its next start would use. A new image in the same template costs nobody their packages."""
    container = container_of(seat)
    if container is None or container.wish.template_id != class_.template_id:
        return None
    if container.assigned_server_id and fleet.find(container.assigned_server_id) is None:
        return None
    return container if container.docker_id or container.wish.image == template.image else None


def is_up(seat: Seat) -> bool:
    return bool((container := container_of(seat)) and container.state in WANTED)


def runs_until(seat: Seat, lesson: Occurrence | None, now: datetime) -> datetime | None:
    ends = [lesson.ends_at if lesson else None, seat.extended_until]
    return max((end for end in ends if end and end > now), default=None)


def stops(db: Session, now: datetime) -> dict[str, datetime]:
    """When the classes stop the notebooks that they keep running, by workload id."""
    rows = db.execute(select(Seat, Class).join(Class, Class.id == Seat.class_id).where(Seat.held)).all()
    lessons = {class_: timetable.under_way(db, class_, now) for class_ in {class_ for _, class_ in rows}}
    return {
        seat.workload_id: runs_until(seat, lessons[class_], now) or now for seat, class_ in rows if seat.workload_id
    }


def owe_start(seat: Seat, now: datetime) -> None:
    seat.start_at, seat.tries, seat.problem = now, 0, None


def stop(db: Session, seat: Seat, why: Problem) -> bool:
    seat.held, seat.start_at, seat.extended_until = False, None, None
    return bool((container := container_of(seat)) and workloads.evict(db, container.id, why))


def discard(db: Session, fleet: Fleet, seat: Seat) -> None:
    if container := container_of(seat):
        act = Act(Action.DELETE_CONTAINER, SYSTEM, detail="Its class gives its owner a new one.")
        act.carry_out(db, lambda _: workloads.delete(db, act, fleet, container.id))


def tend(db: Session, hub: Hub, class_id: str, server_ids: Mapping[str, str], now: datetime) -> None:
    """`server_ids`, by user id, says where a container that has no server yet should go."""
    class_ = db.get_one(Class, class_id)
    lesson, students = timetable.under_way(db, class_, now), seats.attending(db, class_)
    for seat in set(db.scalars(select(Seat).where(Seat.class_id == class_id, BUSY))).difference(students):
        stop(db, seat, _LEFT)
        seat.lesson_at = None
    newcomers = [seat for seat in students if lesson and seat.lesson_at != lesson.holds_from]
    if lesson and newcomers:
        for seat in newcomers:
            _enter(db, class_, seat, lesson, now)
        detail = f"{timetable.in_words(lesson)}. Notebooks: {len(newcomers)}."
        record_event(db, "class.lesson-opened", seats.target_of(class_), detail)
    stopped = 0
    for seat in students:
        until = runs_until(seat, lesson, now)
        seat.held |= lesson is not None and is_up(seat)  # it can be started as any container is
        if seat.held and until is None:
            stopped += stop(db, seat, _OVER)
        elif seat.start_at:
            if seat.start_at <= now:
                _try_start(db, hub, class_, seat, server_ids.get(seat.user_id), now)
        elif seat.held and until:
            _keep(seat, until, now)
    if stopped:
        record_event(db, "class.lesson-closed", seats.target_of(class_), f"Notebooks stopped: {stopped}.")


def _enter(db: Session, class_: Class, seat: Seat, lesson: Occurrence, now: datetime) -> None:
    """One that runs already goes on, unless its student gave it another size or a limit that ends too soon."""
    seat.lesson_at, seat.held = lesson.holds_from, True
    owe_start(seat, now)
    if container := container_of(seat):
        wish, attempt = container.wish, container.attempt
        began_at = attempt.placed_at if attempt and container.state in HOLDING else now
        ends_early = wish.time_limit_s and began_at + timedelta(seconds=wish.time_limit_s) < lesson.ends_at
        size = wish.gpus, wish.gpu_share, wish.gpu_memory_mib, wish.mig_profile
        if ends_early or size != (1, share_of(class_), None, None):
            workloads.evict(db, container.id, _REFIT)


def _keep(seat: Seat, until: datetime, now: datetime) -> None:
    """What a person has stopped stays stopped."""
    if (container := container_of(seat)) is None:
        return
    if container.state in HOLDING and (attempt := container.attempt):
        attempt.kept_until = max(until, attempt.kept_until or until)
    elif container.state == "failed" or container.reason_code in (TIME_LIMIT, IDLE, DRAINED, SWITCHED):
        _retry(seat, now)


def _retry(seat: Seat, now: datetime) -> None:
    seat.start_at = now + RETRY_AFTER[max(0, seat.tries - 1)] if seat.tries <= len(RETRY_AFTER) else None


def _try_start(db: Session, hub: Hub, class_: Class, seat: Seat, server_id: str | None, now: datetime) -> None:
    if seat.workload and seat.workload.state == "stopping":
        return
    seat.start_at = None
    if is_up(seat):
        return
    seat.tries += 1
    try:
        with db.begin_nested():
            container = _start(db, hub, class_, seat, server_id)
    except Refusal as refusal:
        seat.problem = str(refusal)
        record_event(db, "class.not-started", seats.target_of(class_), f"{seat.user.username}: {refusal}", "failed")
        if seat.held:
            _retry(seat, now)
    else:
        seat.workload, seat.problem = container, None


def _start(db: Session, hub: Hub, class_: Class, seat: Seat, server_id: str | None) -> Workload:
    student, share = seat.user, share_of(class_)
    act = Act(Action.START_CONTAINER, student.actor)
    act.actor.require(act.action)
    if (template := template_of(db, class_.template_id)) is None:
        raise Conflict("no-such-template", NO_TEMPLATE)
    if container := kept_container(hub.fleet, class_, seat, template):
        options = StartOptions(
            gpus=1, gpu_share=share, gpu_models=[], cpus=None, memory_mib=None, home=True, root=False
        )
        workloads.start(db, act, hub, container.id, options, _queue)
        container.project = class_.project
        container.wish = replace(container.wish, time_limit_s=None, server_id=server_id)
        return container
    discard(db, hub.fleet, seat)
    new = NewContainer(
        name=class_.folder.rpartition("/")[2],
        template_id=class_.template_id,
        project_id=class_.project_id,
        gpus=1,
        gpu_share=share,
        home=True,
        server_id=server_id,
    )
    container = workloads.create(db, act, hub, new, new_id(), _queue)
    container.wish = replace(container.wish, class_folder=class_.folder)
    return container


def _queue(db: Session, _: Workload) -> None:
    """The whole class is then placed in one pass, in which those who are tied to a server go first."""
    db.flush()

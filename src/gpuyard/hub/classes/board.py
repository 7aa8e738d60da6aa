"""What people do to notebooks. Each of a teacher's acts is logged for the container too, and told to its student."""

from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from gpuyard.hub.classes import notebooks, seats, timetable
from gpuyard.hub.classes.schemas import Extension, Restart, Whom
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.errors import Conflict
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.log.act import Act
from gpuyard.hub.workloads.rules import evict
from gpuyard.hub.workloads.steps import target_of
from gpuyard.protocol.facts import Problem

LONGEST_EXTENSION = timedelta(hours=24)
_MOST_NAMED = 10


def start_own(db: Session, act: Act, class_id: str, now: datetime) -> Class:
    """Outside a lesson it waits its turn, and idle reclaim applies, as for any container."""
    class_ = seats.find(db, act, class_id)
    if (seat := seats.own(db, act.actor, class_)) is None:
        raise Conflict("not-a-student", f"You are not a student of {class_.project.name}, so you have no notebook.")
    seat.held = notebooks.runs_until(seat, timetable.under_way(db, class_, now), now) is not None
    notebooks.owe_start(seat, now)
    return class_


def restart(db: Session, act: Act, fleet: Fleet, class_id: str, order: Restart, now: datetime) -> None:
    class_, chosen = _chosen(db, act, class_id, order)
    lesson = timetable.under_way(db, class_, now)
    did = "gave you a new notebook. Your home is kept" if order.fresh else "restarted your notebook. Its files are kept"
    for seat in chosen:
        due = notebooks.runs_until(seat, lesson, now) is not None
        runs = due or notebooks.is_up(seat)
        if not (runs or order.fresh):
            if order.usernames is None:
                continue
            detail = f"The notebook of {seat.user.username} is stopped, and there is no lesson now; extend it instead."
            raise Conflict("not-running", detail)
        _show(db, act, class_, seat, f"{act.actor.name} {did}.")
        if order.fresh:
            notebooks.discard(db, fleet, seat)
        elif container := notebooks.container_of(seat):
            evict(db, container.id, Problem(code="teacher-restart", detail=f"{act.actor.name} restarts it."))
        if runs:
            seat.held = due
            notebooks.owe_start(seat, now)


def extend(db: Session, act: Act, class_id: str, order: Extension, now: datetime) -> None:
    """It starts those that are named. For everyone, it starts them only where no lesson is under way."""
    class_, chosen = _chosen(db, act, class_id, order)
    lesson = timetable.under_way(db, class_, now)
    for seat in chosen:
        until = (notebooks.runs_until(seat, lesson, now) or now) + timedelta(minutes=order.minutes)
        if until - max(now, lesson.ends_at if lesson else now) > LONGEST_EXTENSION:
            raise Conflict("too-long", "A notebook can be extended by 24 hours at most; add a lesson instead.")
        seat.extended_until, seat.held = until, True
        if order.usernames is not None or lesson is None:
            notebooks.owe_start(seat, now)
        _show(db, act, class_, seat, f"{act.actor.name} extended your notebook by {order.minutes} min.")
    act.detail = f"{act.detail} By {order.minutes} min."


def stop(db: Session, act: Act, class_id: str, order: Whom) -> None:
    class_, chosen = _chosen(db, act, class_id, order)
    why = Problem(code="teacher-stop", detail=f"{act.actor.name} stopped it; its files are kept.")
    for seat in chosen:
        if notebooks.stop(db, seat, why):
            _show(db, act, class_, seat, f"{act.actor.name} stopped your notebook. Its files are kept.")


def _chosen(db: Session, act: Act, class_id: str, whom: Whom) -> tuple[Class, list[Seat]]:
    class_ = seats.find_taught(db, act, class_id)
    chosen = [seat for seat in seats.of_class(db, class_, whom.usernames) if not seat.user.disabled]
    named = ", ".join(seat.user.username for seat in chosen)
    act.detail = f"For {named if 0 < len(chosen) <= _MOST_NAMED else f'{len(chosen)} students'}."
    return class_, chosen


def _show(db: Session, act: Act, class_: Class, seat: Seat, sentence: str) -> None:
    seats.tell(db, class_, seat.user_id, "class-teacher", sentence)
    if container := notebooks.container_of(seat):
        Act(act.action, act.actor, act.address, target_of(container)).record(db, "ok", sentence)

"""Whether everyone will fit in the next lesson, and what to change if not."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.settings import BookingSettings
from gpuyard.hub.bookings.stock import Obstacle, obstacle_of
from gpuyard.hub.bookings.tables import Leaver, Occurrence
from gpuyard.hub.bookings.times import moment_in_words
from gpuyard.hub.classes import notebooks, seats, timetable
from gpuyard.hub.classes.rehearsal import Rehearsal, rehearse
from gpuyard.hub.classes.schemas import ClassFinding, Readiness
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.homes.moves import name_of
from gpuyard.hub.images.tables import Pull, PullPart
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.workloads.states import UP
from gpuyard.protocol.images import canonical
from gpuyard.shared.listing import first_names

_Level = Literal["fault", "warning"]
_MOST_NAMED = 5
_FULL = ("no-free-share", "no-free-gpus", "no-servers", "fair-share", "urgent-first", "held-for-another")


def check(db: Session, fleet: Fleet, class_: Class, lesson: Occurrence | None, now: datetime) -> Readiness:
    students = seats.attending(db, class_)
    template, fit_count = notebooks.template_of(db, class_.template_id), 0
    if not students:
        findings = [_finding("no-students", "fault", "The class has no students; import a roster.")]
    elif template is None:
        findings = [_finding("no-such-template", "fault", "Its template was deleted; choose another.")]
    elif lesson is None:
        findings = [_finding("no-lesson", "fault", "No lesson lies ahead; add one to the timetable.")]
    else:
        rehearsal = rehearse(db, fleet, class_, template, students, lesson)
        fit_count = _fit_count(fleet, students, rehearsal, under_way=lesson.holds_from <= now)
        level: _Level = "fault" if fit_count < len(students) else "warning"
        findings = [
            *(_finding(wait.code, level, wait.reason) for wait in dict.fromkeys(rehearsal.unfit)),
            *_waits(class_, students, lesson, rehearsal, level, now),
            *_moves(fleet, class_, students, rehearsal, level),
            *_failed_pulls(db, fleet, template.image, lesson),
            *others_leaving(db, fleet, class_, lesson, now),
            *_other_work(fleet, class_, students, lesson),
            *_without_sign_in(students),
        ]
    ready = all(finding.level != "fault" for finding in findings)
    summary = _what_fits(fit_count, len(students), timetable.in_words(lesson)) if lesson and students else ""
    return Readiness(
        ready=ready,
        summary=f"{'Ready' if ready else 'Not ready'}. {summary}".strip(),
        lesson=timetable.view(fleet, lesson) if lesson else None,
        student_count=len(students),
        fit_count=fit_count,
        gpus_needed=seats.gpus_for(len(students), class_.students_per_gpu),
        findings=findings,
    )


def _what_fits(fit_count: int, count: int, when: str) -> str:
    if fit_count == 0:
        return f"No notebook will fit on {when}."
    if fit_count < count:
        return f"Only {fit_count} of {count} notebooks will fit on {when}."
    return f"All {count} notebooks will fit on {when}." if count > 1 else f"The notebook will fit on {when}."


def lacking_image(fleet: Fleet, image: str, lesson: Occurrence) -> list[LiveServer]:
    servers = filter(None, map(fleet.find, sorted({gpu.server_id for gpu in lesson.gpus})))
    return [server for server in servers if server.has_agent and canonical(image) not in server.contents.image_names]


def _fit_count(fleet: Fleet, students: Sequence[Seat], rehearsal: Rehearsal, under_way: bool) -> int:
    """Once the lesson is under way, a notebook that has found room outside the booking fits too."""
    containers = filter(None, map(notebooks.container_of, students if under_way else ()))
    placed = {
        each.owner_id
        for each in containers
        if each.state in UP and (server := fleet.find(each.assigned_server_id)) and server.online
    }
    if len(placed) == len(students):
        return len(students)
    # Not all of `placed`: where places are short, the rehearsal may have given one of theirs to someone who waits.
    return len(rehearsal.server_ids) + len(placed & rehearsal.moves.keys())


def _waits(
    class_: Class, students: Sequence[Seat], lesson: Occurrence, rehearsal: Rehearsal, level: _Level, now: datetime
) -> Iterator[ClassFinding]:
    by_reason: dict[tuple[str, str], list[Seat]] = defaultdict(list)
    for seat in students:
        if wait := rehearsal.waits.get(seat.user_id):
            by_reason[("", "") if wait.code in _FULL else (wait.code, wait.reason)].append(seat)
    if by_reason.pop(("", ""), None) and (usable := rehearsal.usable_gpus):
        count, each = len(students), class_.students_per_gpu
        needed = seats.gpus_for(count, each) + len(lesson.gpus) - usable
        detail = (
            f"{count} students at {each} on a GPU need {seats.gpus_for(count, each)} GPUs, and the lesson has {usable} "
            f"that it can use. Book {needed}, or put {math.ceil(count / usable)} students on each GPU."
        )
        if lesson.holds_from <= now:
            detail += " Its booking has begun and cannot grow, so for today take the smaller part, and restart all."
        yield _finding("too-few-gpus", level, detail)
    for (code, reason), some in by_reason.items():
        whom = "For everyone" if len(some) == len(students) else f"For {_named(some)}"
        yield _finding(code, level, f"{whom}: {reason}", some)


def _moves(
    fleet: Fleet, class_: Class, students: Sequence[Seat], rehearsal: Rehearsal, level: _Level
) -> Iterator[ClassFinding]:
    by_advice: dict[tuple[str, str, str], list[Seat]] = defaultdict(list)
    for seat in students:
        if move := rehearsal.moves.get(seat.user_id):
            request, target_id = move
            for code, tie in (("move-home", request.home_server_id), ("replace-container", request.server_id)):
                if tie not in (None, target_id):
                    by_advice[code, name_of(fleet, tie or ""), name_of(fleet, target_id)].append(seat)
    for (code, source, target), some in by_advice.items():
        names = [seat.user.username for seat in some]
        if code == "move-home":
            what = "home"
            command = shlex.join(["gpuyard", "homes", "move", target, "--user", names[0]])
            cure = f"They or an admin can move each home while nothing uses it, as with `{command}`."
        else:
            what = "container"
            command = shlex.join(["gpuyard", "classes", "restart", class_.project.name, *names, "--fresh"])
            cure = f"Replace the container, which keeps the home, on the board or with `{command}`."
        where = f"The {what} of {_named(some)} is on {source}, and their place is on {target}."
        risk = f"So their notebook is outside the booking, and runs only if {source} has room."
        yield _finding(code, level, " ".join([where, risk, cure]), some)


def _failed_pulls(db: Session, fleet: Fleet, image: str, lesson: Occurrence) -> Iterator[ClassFinding]:
    last = select(PullPart).join(Pull).where(Pull.image == canonical(image)).order_by(Pull.number.desc()).limit(1)
    for server in lacking_image(fleet, image, lesson):
        part = db.scalar(last.where(PullPart.server_id == server.id, PullPart.outcome.is_not(None)))
        if part and part.outcome == "failed" and part.reason_code != "server-offline":
            yield _finding("pull-failed", "fault", f"{server.name} could not pull {image}. {part.reason}")


def _on_its_gpus(fleet: Fleet, lesson: Occurrence) -> list[Holding]:
    booked = {gpu.uuid for gpu in lesson.gpus}
    servers = filter(None, map(fleet.find, {gpu.server_id for gpu in lesson.gpus}))
    return [each for server in servers for each in server.record.holdings if booked.intersection(each.gpu_uuids)]


def others_leaving(
    db: Session, fleet: Fleet, class_: Class, lesson: Occurrence, now: datetime
) -> Iterator[ClassFinding]:
    """A lesson that is booked at short notice waits out their warning, which may be just about to be given."""
    told = {row.workload_id: row.stop_at for row in db.scalars(select(Leaver).where(Leaver.occurrence_id == lesson.id))}
    warned_until = now + timedelta(minutes=BookingSettings.read(db).warning_minutes)
    stops = [
        told.get(each.workload_id, warned_until)
        for each in _on_its_gpus(fleet, lesson)
        if obstacle_of(each, lesson.holds_from) == Obstacle.CONTAINER
        and (each.workload_id in told or each.project_id != class_.project_id)
    ]
    if stops and max(stops) > max(now, lesson.holds_from):
        when = moment_in_words(max(stops), ZoneInfo(lesson.booking.time_zone))
        detail = f"Other containers on its GPUs are warned first, so notebooks that need those GPUs start on {when}."
        yield _finding("others-leaving", "warning", detail)


def _other_work(fleet: Fleet, class_: Class, students: Sequence[Seat], lesson: Occurrence) -> Iterator[ClassFinding]:
    """The booking clears away what students run beside their notebooks, but no teacher's container."""
    student_ids = {seat.user_id for seat in students}
    for each in _on_its_gpus(fleet, lesson):
        if each.project_id == class_.project_id and not (each.task_id or each.owner_id in student_ids):
            detail = f"{each.name} of {each.owner} is on the booked GPUs and is not cleared; have it stopped."
            yield _finding("project-work", "warning", detail)


def _without_sign_in(students: Sequence[Seat]) -> Iterator[ClassFinding]:
    if some := [seat for seat in students if seat.user.signs_in_with is None]:
        cure = "Bring their sign-in codes; for an account that someone else made, ask an admin."
        detail = f"Not signed in yet: {_named(some)}. {cure}"
        yield _finding("never-signed-in", "warning", detail, some)


def _named(some: Sequence[Seat]) -> str:
    return first_names([seat.user.username for seat in some], _MOST_NAMED)


def _finding(code: str, level: _Level, detail: str, some: Iterable[Seat] = ()) -> ClassFinding:
    return ClassFinding(code=code, level=level, detail=detail, usernames=[seat.user.username for seat in some])

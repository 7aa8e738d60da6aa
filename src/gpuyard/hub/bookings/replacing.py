"""Gives a booking other GPUs where it cannot have its own."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy.orm import Session

from gpuyard.hub.bookings.calendar import Booked, is_for
from gpuyard.hub.bookings.fitting import Agenda
from gpuyard.hub.bookings.limits import gpus_in_words
from gpuyard.hub.bookings.rules import target_of
from gpuyard.hub.bookings.settings import BookingSettings
from gpuyard.hub.bookings.stock import Obstacle, Stock, obstacle_of
from gpuyard.hub.bookings.tables import BookedGpu, Booking, Occurrence
from gpuyard.hub.bookings.times import moment_in_words
from gpuyard.hub.live.fleet import Fleet
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import record_event
from gpuyard.hub.notices.rules import add_among_few
from gpuyard.hub.notices.tables import Notice

# What may mend by itself is waited for, since other GPUs can mean another server than that of people's homes.
FAULTS_COUNT_WITHIN = timedelta(days=1)
WORK_COUNTS_WITHIN = timedelta(minutes=30)
SILENCE_COUNTS_AFTER = timedelta(minutes=3)


def tell_of(db: Session, booking: Booking, code: str, detail: str) -> None:
    for user_id in {booking.maker_id, booking.user_id or booking.maker_id}:
        add_among_few(db, Notice(user_id=user_id, title=booking.name, code=code, detail=detail))


def faults_of(fleet: Fleet, booked: Booked, now: datetime, hub_started_at: datetime) -> dict[BookedGpu, str]:
    faults = {}
    for gpu in booked.gpus:
        server = fleet.find(gpu.server_id)
        if server is None:
            faults[gpu] = "its server was deleted"
        elif gpu.uuid not in server.record.gpus:
            faults[gpu] = f"a GPU was taken out of {server.name}"
        elif booked.holds_from - now <= FAULTS_COUNT_WITHIN and (
            fault := _fault(server, gpu.uuid) or _hindrance(server, gpu.uuid, booked, now, hub_started_at)
        ):
            faults[gpu] = fault
    return faults


def _fault(server: LiveServer, uuid: str) -> str | None:
    if server.record.gpus[uuid].health != "ok":
        return f"a GPU of {server.name} has failed"
    return f"{server.name} has maintenance" if server.record.is_cordoned(uuid) else None


def _hindrance(server: LiveServer, uuid: str, booked: Booked, now: datetime, hub_started_at: datetime) -> str | None:
    work = [each for each in server.record.holdings if uuid in each.gpu_uuids]
    if booked.holds_from - now > WORK_COUNTS_WITHIN or any(is_for(booked, each) for each in work):
        return None
    just_gone = not server.online and now - (server.heard_at or hub_started_at) < SILENCE_COUNTS_AFTER
    if server.closed and not server.power.asleep and (server.power.wake_failed or not just_gone):
        return f"{server.name} {server.closed}"
    if task := next((each for each in work if obstacle_of(each, booked.holds_from) == Obstacle.TASK), None):
        return f"the task {task.name} of {task.owner} is still running"
    if any(gpu.uuid == uuid and server.has_outside_work(gpu) for gpu in server.gpus):
        return f"work from outside gpuyard runs on {server.name}"
    return None


def replace_gpus(
    db: Session, fleet: Fleet, troubled: Sequence[tuple[Booked, dict[BookedGpu, str]]], now: datetime
) -> None:
    notice = timedelta(hours=BookingSettings.read(db).notice_hours)
    agenda = Agenda.read(db, now)
    stocks: dict[str, Stock] = {}
    last: dict[str, tuple[BookedGpu, ...]] = {}  # so that the weeks of one booking stay alike
    given: list[tuple[Booked, tuple[BookedGpu, ...]]] = []
    for booked, faults in troubled:
        row = db.get_one(Occurrence, booked.id)
        if row.state != "booked":  # it has lapsed just now
            continue
        if booked.booking_id not in stocks:
            stocks[booked.booking_id] = Stock(db, fleet, row.booking)
        stock, at = stocks[booked.booking_id], max(booked.holds_from, now)
        overlapping = agenda.during(at, booked.ends_at)
        taken = {gpu for each in overlapping for gpu in each.gpus}
        taken.update(gpu for each, gpus in given if each in overlapping for gpu in gpus)
        worst = Obstacle.UNREACHABLE if at - now > FAULTS_COUNT_WITHIN else Obstacle.CONTAINER
        if booked.limited and at - now < notice:
            worst = Obstacle.PREEMPTIBLE
        free = [gpu for gpu, each in stock.candidates.items() if gpu not in taken and each.obstacle(at) <= worst]
        new = stock.choose(free, len(faults), at, last.get(booked.booking_id, ()), agenda.gpus)
        given.append((booked, new))
        replaced, left = list(faults)[: len(new)], list(faults)[len(new) :]
        row.gpus = (*(gpu for gpu in row.gpus if gpu not in replaced), *new)
        problem = f"It lacks {gpus_in_words(len(left))}, as {faults[left[0]]} and no other is free." if left else None
        is_first, when = booked.booking_id not in last, moment_in_words(booked.starts_at, ZoneInfo(booked.time_zone))
        if new:
            names = ", ".join(sorted({stock.candidates[gpu].server.name for gpu in new}))
            detail = f"For {when} it has {gpus_in_words(len(new))} of {names} instead, as {faults[replaced[0]]}."
            record_event(db, "booking.moved", target_of(row.booking), detail)
            if is_first:
                tell_of(db, row.booking, "booking-moved", detail)
        if problem and problem != row.problem:
            record_event(db, "booking.short", target_of(row.booking), f"{when}: {problem}", "failed")
            if is_first:
                tell_of(db, row.booking, "booking-short", f"{when}: {problem}")
        row.problem, last[booked.booking_id] = problem, new

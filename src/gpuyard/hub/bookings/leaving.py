"""Warns whoever must leave booked GPUs, and then stops their work. A task that is not preemptible is left alone."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.calendar import Booked, is_for
from gpuyard.hub.bookings.overstay import overstayers, work_in
from gpuyard.hub.bookings.settings import BookingSettings
from gpuyard.hub.bookings.stock import Obstacle, obstacle_of
from gpuyard.hub.bookings.tables import Leaver
from gpuyard.hub.bookings.times import WEEK, moment_in_words
from gpuyard.hub.classes import notebooks
from gpuyard.hub.classes.tables import Class, Seat
from gpuyard.hub.live.records import Holding
from gpuyard.hub.notices.rules import tell_owner, withdraw
from gpuyard.hub.quotas.settings import QueueSettings
from gpuyard.hub.state import Hub
from gpuyard.hub.workloads.rules import evict
from gpuyard.hub.workloads.states import PREEMPTED, UP
from gpuyard.hub.workloads.tables import Workload
from gpuyard.protocol.facts import Problem

WARNING, BOOKED = "booking-warning", "booked"
TO_STOP = timedelta(seconds=30)
# The scheduler lets preemptible work in until five minutes before, and it must not be stopped as soon as it starts.
LONGEST_GRACE_AHEAD = timedelta(minutes=3)
_STOPPABLE = (Obstacle.PREEMPTIBLE, Obstacle.CONTAINER)


class _Due(NamedTuple):
    holding: Holding
    booked: Booked
    at: datetime
    cause: str


def clear_the_way(db: Session, hub: Hub, ahead: Sequence[Booked], now: datetime) -> datetime | None:
    """Answers when the next must be stopped."""
    warning = timedelta(minutes=BookingSettings.read(db).warning_minutes)
    grace_s = QueueSettings.read(db).grace_s
    due: dict[str, _Due] = {}
    for each in sorted(_due(db, hub, ahead, now, warning), key=lambda each: each.at, reverse=True):
        due[each.holding.workload_id] = each
    told = {row.workload_id: row for row in db.scalars(select(Leaver))}
    for workload_id in told.keys() - due.keys():
        db.delete(told[workload_id])
        withdraw(db, workload_id, WARNING)
    stops = []
    for workload_id, each in due.items():
        if each.holding.wish.preemptible:  # its grace period is its warning
            stop_at = each.at - min(timedelta(seconds=grace_s), LONGEST_GRACE_AHEAD)
        else:
            stop_at = _warn(db, each, told.get(workload_id), warning, now)
        if stop_at <= now:
            _stop(db, each, grace_s, now)
        else:
            stops.append(stop_at)
    return min(stops, default=None)


def _due(db: Session, hub: Hub, ahead: Sequence[Booked], now: datetime, warning: timedelta) -> Iterator[_Due]:
    class_ends = notebooks.stops(db, now)
    for booked in ahead:
        if booked.holds_from > now + WEEK:
            break
        if booked.ends_at - warning <= now:
            cause = f"the booking {booked.name} ends and others are waiting"
            for holding in overstayers(hub, booked, now):
                if obstacle_of(holding, booked.ends_at) in _STOPPABLE:
                    yield _Due(holding, booked, booked.ends_at, cause)
        if now < booked.ends_at:
            for holding in work_in(hub.fleet, booked):
                # With less time between, an extension at the last moment would put off the booking by its warning.
                if (end := class_ends.get(holding.workload_id)) and end + warning < booked.holds_from:
                    continue
                foreign = not is_for(booked, holding) or _crowds_a_lesson(db, booked, holding)
                if foreign and obstacle_of(holding, booked.holds_from) in _STOPPABLE:
                    cause = f"{booked.holder} has booked its GPU" + f" for {booked.name}" * (
                        booked.name != booked.holder
                    )
                    yield _Due(holding, booked, booked.holds_from - TO_STOP, cause)


def _crowds_a_lesson(db: Session, booked: Booked, holding: Holding) -> bool:
    """A student's container from before it, other than their notebook."""
    if not (booked.for_class and holding.placed_at < booked.holds_from):
        return False
    theirs = Class.project_id == booked.project_id, Seat.user_id == holding.owner_id
    other = Seat.workload_id.is_distinct_from(holding.workload_id)
    return db.scalar(select(Seat.user_id).join(Class).where(*theirs, other)) is not None


def _warn(db: Session, due: _Due, row: Leaver | None, warning: timedelta, now: datetime) -> datetime:
    """At once, and again shortly before. Answers when it is stopped."""
    stop_at = max(due.at, now + warning)
    if row and row.occurrence_id == due.booked.id and due.at <= row.stop_at <= stop_at:
        if row.reminded or now < row.stop_at - warning:
            return row.stop_at
        stop_at = row.stop_at
    reminded = stop_at - warning <= now
    db.merge(
        Leaver(workload_id=due.holding.workload_id, occurrence_id=due.booked.id, stop_at=stop_at, reminded=reminded)
    )
    when = moment_in_words(stop_at, ZoneInfo(due.booked.time_zone))
    kept = due.holding.what_a_stop_keeps
    detail = f"It will be stopped on {when}, because {due.cause}. Save what is in memory by then; {kept}."
    tell_owner(db, due.holding.workload_id, Problem(code=WARNING, detail=detail))
    return stop_at


def _stop(db: Session, due: _Due, grace_s: int, now: datetime) -> None:
    holding = due.holding
    why = Problem(code=BOOKED, detail=f"It was stopped because {due.cause}; {holding.what_a_stop_keeps}.")
    if holding.wish.preemptible:
        why = Problem(code=PREEMPTED, detail=f"It is preempted because {due.cause}, and is then queued again.")
        together = Workload.task_id == holding.task_id if holding.task_id else Workload.id == holding.workload_id
        for member in db.scalars(select(Workload).where(together, Workload.state.in_(UP))):
            if member.attempt:
                member.attempt.grace_s, member.attempt.told_to_stop_at = grace_s, now
    if evict(db, holding.workload_id, why):
        withdraw(db, holding.workload_id, WARNING)
        tell_owner(db, holding.workload_id, why)

"""Sees each booking through: its GPUs are kept fit and cleared, it lapses if unused, and it ends."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.calendar import Booked, Calendar, is_for
from gpuyard.hub.bookings.leaving import clear_the_way
from gpuyard.hub.bookings.overstay import bars, outlasting, work_in
from gpuyard.hub.bookings.replacing import faults_of, replace_gpus, tell_of
from gpuyard.hub.bookings.rules import call_off, target_of
from gpuyard.hub.bookings.settings import BookingSettings
from gpuyard.hub.bookings.tables import BOOKINGS, Booking, Occurrence
from gpuyard.hub.log.act import record_event
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.state import Hub
from gpuyard.hub.store import base
from gpuyard.hub.users.tables import User

LOOK_INTERVAL_S, LAZY_INTERVAL_S = 5, 60
NEAR = timedelta(hours=1)  # with no booking this near, the lazy interval will do
LEAST_REST_S = 0.2
BAR_COUNTS_WITHIN = timedelta(minutes=15)  # of the start, which is before anyone is stopped for it
RETRY = timedelta(minutes=1)  # of a search for other GPUs that found none


class Keeper:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._calendar = hub.service(Calendar)
        self._started_at = self._retry_at = base.now()

    async def run(self) -> None:
        with self._hub.bus.watching(BOOKINGS) as changed:
            while True:
                due_at = await self.look(base.now())
                await asyncio.sleep(LEAST_REST_S)
                ahead, now = self._calendar.ahead, base.now()
                rests_s = [(due_at - now).total_seconds()] if due_at else []
                if ahead:
                    rests_s.append(LOOK_INTERVAL_S if ahead[0].holds_from - now < NEAR else LAZY_INTERVAL_S)
                await changed.wait(min(rests_s, default=None))

    async def look(self, now: datetime) -> datetime | None:
        """Answers when the next work must be stopped."""
        if self._calendar.ahead:
            await self._hub.store.write(partial(self._tend, now=now))
        # Apart, so that nobody is stopped on a GPU that its booking has just left.
        return await self._hub.store.write(lambda db: clear_the_way(db, self._hub, self._calendar.ahead, now))

    def _tend(self, db: Session, now: datetime) -> None:
        ahead, barred = self._calendar.ahead, bars(self._hub, now)
        for booked in ahead:
            if booked.ends_at <= now:
                if not outlasting(self._hub, booked):
                    db.get_one(Occurrence, booked.id).state = "over"
            elif booked.limited and booked.maker_id in barred and now < booked.holds_from <= now + BAR_COUNTS_WITHIN:
                _lapse(db, db.get_one(Occurrence, booked.id), f"It has lapsed, as {barred[booked.maker_id]}.")
            elif max(booked.starts_at, booked.holds_from) <= now:
                self._lapse_if_unused(db, booked, now)
        self._mend(db, [each for each in ahead if each.ends_at > now], now)
        _cancel_orphans(db, now)

    def _lapse_if_unused(self, db: Session, booked: Booked, now: datetime) -> None:
        row, minutes = db.get_one(Occurrence, booked.id), BookingSettings.read(db).lapse_minutes
        running = (is_for(booked, each) for each in work_in(self._hub.fleet, booked))
        waiting = (is_for(booked, each) for each in self._hub.queue.waiters.values() if each.wish.gpus)
        if any(running) or any(waiting):
            row.unused_since = None
        elif row.unused_since is None:
            row.unused_since = now
        elif now - max(row.unused_since, self._started_at) >= timedelta(minutes=minutes):  # it takes a hub to use it
            _lapse(db, row, f"It was unused for {minutes} min, so its GPUs have gone back to the queue.")

    def _mend(self, db: Session, coming: Sequence[Booked], now: datetime) -> None:
        faults = {each.id: faults_of(self._hub.fleet, each, now, self._started_at) for each in coming}
        short = set()
        for row in db.scalars(select(Occurrence).where(Occurrence.state == "booked", Occurrence.problem.is_not(None))):
            if faults.get(row.id):
                short.add(row.id)
            else:
                row.problem = None
        if abs(now - self._retry_at) >= RETRY:
            short, self._retry_at = set(), now
        if troubled := [(each, faults[each.id]) for each in coming if faults[each.id] and each.id not in short]:
            replace_gpus(db, self._hub.fleet, troubled, now)


def _lapse(db: Session, row: Occurrence, detail: str) -> None:
    row.state, row.problem = "lapsed", None
    record_event(db, "booking.lapsed", target_of(row.booking), detail)
    tell_of(db, row.booking, "booking-lapsed", detail)


def _cancel_orphans(db: Session, now: datetime) -> None:
    gone = Booking.project_id.in_(select(Project.id).where(Project.deleted_at.is_not(None)))
    barred = Booking.user_id.in_(select(User.id).where(User.disabled))
    coming = select(Occurrence.booking_id).where(Occurrence.state == "booked", Occurrence.ends_at > now)
    for booking in db.scalars(select(Booking).where(gone | barred, Booking.id.in_(coming))).all():
        call_off(booking, now)
        cause = "Its project was deleted." if booking.project_id else "Its user was disabled."
        record_event(db, "booking.cancelled", target_of(booking), cause)


async def keep_bookings(hub: Hub) -> None:
    await hub.service(Keeper).run()

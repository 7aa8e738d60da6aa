"""The occurrences that hold GPUs, in memory, so that a pass over the queue needs no query."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.bookings.tables import BookedGpu, Booking, Occurrence
from gpuyard.hub.live.records import Holding
from gpuyard.hub.live.waiting import Waiter
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic


@dataclass(frozen=True, slots=True)
class Booked:
    id: str  # the occurrence's
    booking_id: str
    name: str
    holder: str
    user_id: str | None
    project_id: str | None
    maker_id: str
    limited: bool
    for_class: bool
    time_zone: str
    gpus: tuple[BookedGpu, ...]
    holds_from: datetime
    starts_at: datetime
    ends_at: datetime

    @classmethod
    def of(cls, row: Occurrence) -> "Booked":
        booking = row.booking
        return cls(
            id=row.id,
            booking_id=booking.id,
            name=booking.name,
            holder=booking.holder,
            user_id=booking.user_id,
            project_id=booking.project_id,
            maker_id=booking.maker_id,
            limited=booking.limited,
            for_class=booking.for_class,
            time_zone=booking.time_zone,
            gpus=row.gpus,
            holds_from=row.holds_from,
            starts_at=row.starts_at,
            ends_at=row.ends_at,
        )


def is_for(booking: Booking | Booked, work: Holding | Waiter) -> bool:
    """A class's is for no task, or one student's sweep would take the GPUs of the whole lesson."""
    whose = work.profile if isinstance(work, Waiter) else work
    if booking.for_class and work.task_id:
        return False
    return whose.project_id == booking.project_id if booking.project_id else whose.owner_id == booking.user_id


class Calendar:
    """Other threads read `ahead` without a lock, so it is replaced whole. One that has ended can linger in it."""

    def __init__(self, hub: Hub) -> None:
        self._store = hub.store
        self.ahead: tuple[Booked, ...] = _in_order(hub.store.read_here(_load))
        hub.store.observe(self._follow, first=True)

    def _follow(self, topics: set[Topic]) -> None:
        if ids := {topic.id for topic in topics if topic.name == "booking" and topic.id}:
            kept = [each for each in self.ahead if each.booking_id not in ids]
            self.ahead = _in_order(kept + self._store.read_here(lambda db: _load(db, ids)))


def _load(db: Session, booking_ids: Collection[str] | None = None) -> list[Booked]:
    query = select(Occurrence).where(Occurrence.state == "booked")
    if booking_ids is not None:
        query = query.where(Occurrence.booking_id.in_(booking_ids))
    return [Booked.of(row) for row in db.scalars(query)]


def _in_order(booked: list[Booked]) -> tuple[Booked, ...]:
    return tuple(sorted(booked, key=lambda each: (each.holds_from, each.id)))

from collections.abc import Iterable
from datetime import date, datetime
from typing import Literal, NamedTuple

from sqlalchemy import CheckConstraint, ForeignKey, Index, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import ROOM, Document, Table, Topic, new_id, now
from gpuyard.hub.users.tables import User

BOOKINGS = Topic("bookings")
State = Literal["booked", "skipped", "cancelled", "lapsed", "over"]  # only the first holds GPUs


class BookedGpu(NamedTuple):
    server_id: str
    uuid: str


class Booking(Table):
    """What was asked for. A cancelled one keeps its row, for the calendar of past weeks."""

    __tablename__ = "bookings"
    __table_args__ = (CheckConstraint("(user_id IS NULL) <> (project_id IS NULL)", name="one_holder"),)

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    name: Mapped[str]
    maker_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    project_id: Mapped[str | None] = mapped_column(ForeignKey("projects.id"))
    for_class: Mapped[bool]  # part of a class's timetable, and changed only there
    limited: Mapped[bool]  # the limits for members apply to it
    gpus: Mapped[int]
    gpu_models: Mapped[tuple[str, ...]] = mapped_column(Document(tuple[str, ...]))
    server_ids: Mapped[tuple[str, ...]] = mapped_column(Document(tuple[str, ...]))
    mig: Mapped[bool]
    start: Mapped[datetime]  # of its first week; later weeks keep that time on the zone's clocks
    end: Mapped[datetime]
    time_zone: Mapped[str]
    weekly_until: Mapped[date | None]
    lead_minutes: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)
    cancelled_at: Mapped[datetime | None]

    maker: Mapped[User] = relationship(foreign_keys=maker_id, lazy="joined")
    user: Mapped[User | None] = relationship(foreign_keys=user_id, lazy="joined")
    project: Mapped[Project | None] = relationship(lazy="joined")
    occurrences: Mapped[list["Occurrence"]] = relationship(
        back_populates="booking", cascade="all, delete-orphan", order_by="Occurrence.starts_at"
    )

    @property
    def holder(self) -> str:
        return self.project.name if self.project else (self.user or self.maker).username

    def topics(self) -> Iterable[Topic]:
        return [BOOKINGS, Topic("booking", self.id), ROOM]


class Occurrence(Table):
    """One week of a booking, or its only time."""

    __tablename__ = "occurrences"
    __table_args__ = (Index(None, "state", "ends_at"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    booking_id: Mapped[str] = mapped_column(ForeignKey("bookings.id"), index=True)
    day: Mapped[date]  # of its start, in the booking's zone
    holds_from: Mapped[datetime]
    starts_at: Mapped[datetime]
    ends_at: Mapped[datetime] = mapped_column(index=True)
    gpus: Mapped[tuple[BookedGpu, ...]] = mapped_column(Document(tuple[BookedGpu, ...]))
    state: Mapped[State] = mapped_column(String)
    charged_gpu_hours: Mapped[float]  # against its maker's weekly limit
    unused_since: Mapped[datetime | None]
    problem: Mapped[str | None]  # a GPU that it cannot have, and for which there is no other

    booking: Mapped[Booking] = relationship(back_populates="occurrences", lazy="joined", innerjoin=True)

    def topics(self) -> Iterable[Topic]:
        return [BOOKINGS, Topic("booking", self.booking_id), ROOM]


class Leaver(Table):
    """Running work that has been told of a booking for which it must stop."""

    __tablename__ = "booking_leavers"

    workload_id: Mapped[str] = mapped_column(ForeignKey("workloads.id"), primary_key=True)
    occurrence_id: Mapped[str]
    stop_at: Mapped[datetime]
    reminded: Mapped[bool]


class Feed(Table):
    __tablename__ = "calendar_feeds"

    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    def topics(self) -> Iterable[Topic]:
        return [BOOKINGS]

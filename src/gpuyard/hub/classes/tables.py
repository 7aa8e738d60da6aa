from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, event, insert, select
from sqlalchemy.orm import Mapped, Session, mapped_column, object_session, relationship

from gpuyard.hub.projects.tables import Member, Project
from gpuyard.hub.store.base import Table, Topic, new_id, now
from gpuyard.hub.store.statements import among, announce
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import Workload

CLASSES = Topic("classes")


class _OfClass(Table):
    __abstract__ = True

    def topics(self) -> Iterable[Topic]:
        return [CLASSES]


class Class(_OfClass):
    """Its name, teachers, students and timetable are its project's, and it is deleted with that."""

    __tablename__ = "classes"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"), unique=True)
    template_id: Mapped[str]  # an admin can delete it
    students_per_gpu: Mapped[int]
    lead_minutes: Mapped[int]  # each booking begins so long before its lesson
    # In each home. It is never used again, or one class could read another's.
    folder: Mapped[str] = mapped_column(unique=True)
    checked_at: Mapped[datetime | None]

    project: Mapped[Project] = relationship(lazy="joined", innerjoin=True)


class Seat(_OfClass):
    """Each student has one from the flush that makes them a student, whichever rule that is.

    It outlasts their leaving, so that one who comes back has the same container.
    """

    __tablename__ = "class_seats"

    class_id: Mapped[str] = mapped_column(ForeignKey("classes.id"), primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    workload_id: Mapped[str | None] = mapped_column(ForeignKey("workloads.id"), index=True)
    opened_at: Mapped[datetime | None]  # by the student, last
    lesson_at: Mapped[datetime | None]  # the last lesson for which it was started
    held: Mapped[bool] = mapped_column(default=False)  # the class keeps it running, and stops it afterwards
    extended_until: Mapped[datetime | None]
    start_at: Mapped[datetime | None]  # a start that is owed
    tries: Mapped[int] = mapped_column(default=0)
    problem: Mapped[str | None]  # why the last start was refused
    handed_out: Mapped[int | None]  # the number of the last hand-out that arrived; None: there is no folder yet
    handout_problem: Mapped[str | None]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)
    workload: Mapped[Workload | None] = relationship(lazy="joined")


IS_STUDENT = (Member.project_id == Class.project_id) & ~Member.manages
_CONCERNED = among(Class.project_id, "project_ids")
# With NOT EXISTS, PostgreSQL may go through all the new seats for each student.
_UNSEATED = (
    select(Class.id, Member.user_id)
    .join(Member, IS_STUDENT)
    .where(_CONCERNED)
    .except_(select(Seat.class_id, Seat.user_id).join(Class).where(_CONCERNED))
)
_SEAT_THEM = insert(Seat).from_select(["class_id", "user_id"], select(_UNSEATED.subquery())).returning(Seat.user_id)


@event.listens_for(Class, "after_insert")
@event.listens_for(Member, "after_insert")
@event.listens_for(Member, "after_update")
def _note_project(_mapper: object, _connection: object, row: Class | Member) -> None:
    db = object_session(row)
    assert db
    db.info.setdefault("to_seat", set()).add(row.project_id)


@event.listens_for(Session, "after_flush")
def _seat_students(db: Session, _context: object) -> None:
    """One statement for a whole roster. Rows that were added here would wait for the next flush."""
    project_ids = db.info.pop("to_seat", None)
    if project_ids and db.connection().execute(_SEAT_THEM, {"project_ids": list(project_ids)}).all():
        announce(db, CLASSES)


class Handout(_OfClass):
    __tablename__ = "class_handouts"
    __table_args__ = ({"sqlite_autoincrement": True},)  # seats count by these numbers

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    class_id: Mapped[str] = mapped_column(ForeignKey("classes.id"), index=True)
    name: Mapped[str]
    file_count: Mapped[int]
    size_bytes: Mapped[int] = mapped_column(BigInteger)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Submission(_OfClass):
    """One student's part of a collection. Until `taken_at` is set, `problem` says why not."""

    __tablename__ = "class_submissions"

    collection_id: Mapped[str] = mapped_column(ForeignKey("class_collections.id"), primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    pending: Mapped[bool] = mapped_column(default=True, index=True)
    taken_at: Mapped[datetime | None]
    file_count: Mapped[int] = mapped_column(default=0)
    size_bytes: Mapped[int] = mapped_column(BigInteger, default=0)
    left_out_count: Mapped[int] = mapped_column(default=0)
    late_count: Mapped[int] = mapped_column(default=0)  # files that were changed after the deadline
    problem: Mapped[str | None]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)


class Collection(_OfClass):
    __tablename__ = "class_collections"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    class_id: Mapped[str] = mapped_column(ForeignKey("classes.id"), index=True)
    name: Mapped[str]
    due_at: Mapped[datetime]
    begun: Mapped[bool] = mapped_column(default=False)
    told: Mapped[bool] = mapped_column(default=False)

    submissions: Mapped[list[Submission]] = relationship(cascade="all, delete-orphan")

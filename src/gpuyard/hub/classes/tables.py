from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import Table, Topic, new_id, now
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
    """It outlasts a student's leaving, so that one who comes back has the same container."""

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

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ForeignKey, Index, String, literal
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import Document, Table, Topic, new_id, now
from gpuyard.hub.tasks.states import UNENDED, State
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import Wish, Workload

TASKS = Topic("tasks")
TIMERS = Topic("timers")  # the next time at which something is due may have changed


class Sweep(Table):
    __tablename__ = "sweeps"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    name: Mapped[str]
    owner_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    max_running: Mapped[int | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]
    owner: Mapped[User] = relationship(lazy="joined", innerjoin=True)

    def topics(self) -> Iterable[Topic]:
        return [TASKS]


class Schedule(Table):
    __tablename__ = "schedules"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    name: Mapped[str]
    owner_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    cron: Mapped[str]
    time_zone: Mapped[str]
    sealed_task: Mapped[str]  # the body of POST /tasks
    code_id: Mapped[str | None]
    next_at: Mapped[datetime | None] = mapped_column(index=True)  # None while it is paused
    last_task_id: Mapped[str | None]
    problem: Mapped[str | None]  # why its last turn submitted nothing
    created_at: Mapped[datetime] = mapped_column(default=now)
    owner: Mapped[User] = relationship(lazy="joined", innerjoin=True)

    def topics(self) -> Iterable[Topic]:
        return [TASKS, TIMERS]


class Prerequisite(Table):
    __tablename__ = "task_prerequisites"

    task_id: Mapped[str] = mapped_column(ForeignKey("tasks.id"), primary_key=True)
    after_id: Mapped[str] = mapped_column(ForeignKey("tasks.id"), primary_key=True, index=True)
    earlier: Mapped["Task"] = relationship(foreign_keys=after_id)


class Task(Table):
    __tablename__ = "tasks"
    __table_args__ = (
        Index(None, "owner_id", "number"),
        Index(None, "state", "number"),
        Index(None, "sweep_id", "state"),
        Index(None, "sweep_id", "number"),
        Index(None, "owner_id", "state"),
        Index(None, "owner_id", "sweep_id"),
        Index(None, "owner_id", "sweep_id", "state"),
        Index(None, "name", "owner_id"),
        Index(None, "name", "number"),
        Index(None, "schedule_id", "number"),
        Index(None, "ended_at"),
    )

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    name: Mapped[str]
    owner_id: Mapped[str] = mapped_column(ForeignKey("users.id"))
    project_id: Mapped[str | None] = mapped_column(ForeignKey("projects.id"))
    wish: Mapped[Wish] = mapped_column(Document(Wish))
    sealed_env: Mapped[str | None]
    sweep_id: Mapped[str | None] = mapped_column(ForeignKey("sweeps.id"))
    parameters: Mapped[dict[str, str] | None] = mapped_column(Document(dict[str, str]))
    schedule_id: Mapped[str | None]
    start_at: Mapped[datetime | None]
    retry_at: Mapped[datetime | None]  # while it is held between two attempts
    retries: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)  # the attempts that count against `retries`
    attempt: Mapped[int] = mapped_column(default=0)  # the number of the latest, from 1
    state: Mapped[State] = mapped_column(String)
    reason: Mapped[str | None]  # where its runs do not tell it
    reason_code: Mapped[str | None]
    exit_code: Mapped[int | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]  # when the hub heard, from which it is kept. Its runs have the true end

    owner: Mapped[User] = relationship(lazy="joined", innerjoin=True)
    project: Mapped[Project | None] = relationship(lazy="joined")
    prerequisites: Mapped[list[Prerequisite]] = relationship(foreign_keys=Prerequisite.task_id)
    runs: Mapped[list[Workload]] = relationship(
        primaryjoin="foreign(Workload.task_id) == Task.id", order_by=(Workload.task_attempt, Workload.rank)
    )

    @property
    def latest_runs(self) -> list[Workload]:
        return [run for run in self.runs if run.task_attempt == self.attempt]

    def topics(self) -> Iterable[Topic]:
        return [TASKS, Topic("task", self.id), *([TIMERS] if self.state == "held" else [])]


IS_UNENDED = Task.state.in_([literal(state) for state in sorted(UNENDED)])

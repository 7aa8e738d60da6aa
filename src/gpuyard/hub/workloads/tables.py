from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct
from sqlalchemy import ForeignKey, Index, String, false, literal
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import WORK, Document, Table, Topic, new_id, now
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.states import HOLDING, State
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.load import Used
from gpuyard.protocol.workloads import App, ContainerSpec
from gpuyard.scheduler.model import WHOLE


class Wish(Struct, frozen=True, kw_only=True):
    """What was asked for."""

    image: str
    command: tuple[str, ...] | None = None
    skip_entrypoint: bool = False
    app: App | None = None
    template_id: str | None = None
    template_name: str | None = None
    gpus: int = 1
    gpu_models: tuple[str, ...] = ()
    mig_profile: str | None = None
    gpu_share: float | None = None
    gpu_memory_mib: int | None = None
    cpus: float | None = None
    memory_mib: int | None = None
    server_id: str | None = None
    pool_id: str | None = None
    time_limit_s: int | None = None
    priority: int = 0
    urgent: bool = False
    preemptible: bool = False
    # The rest is for tasks.
    servers: int = 1
    sweep_id: str | None = None
    max_running: int | None = None
    code_id: str | None = None  # the folder that was sent with it
    home: bool = False
    root: bool = False
    class_folder: str | None = None  # of a class's notebook, for life: all that it gets of its owner's


def thousandths_held(spec: ContainerSpec, counted: int | None) -> int:
    """Of each of an attempt's GPUs. One that was adopted from its server was never counted."""
    return spec.share.thousandths if spec.share else counted or WHOLE


class Attempt(Table):
    """One start of a workload. It holds its GPUs until `ended_at` is set."""

    __tablename__ = "attempts"
    __table_args__ = (Index(None, "server_id", "ended_at"), Index(None, "ended_at"))

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    workload_id: Mapped[str] = mapped_column(ForeignKey("workloads.id"), index=True)
    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"))
    spec: Mapped[ContainerSpec] = mapped_column(Document(ContainerSpec))  # without its variables
    docker_id: Mapped[str | None]
    exit_code: Mapped[int | None]
    used: Mapped[Used | None] = mapped_column(Document(Used))
    idle_stop_at: Mapped[datetime | None]  # set while its owner is warned
    kept_until: Mapped[datetime | None]
    news_told_until: Mapped[datetime | None]  # by its server's clock
    thousandths: Mapped[int | None]  # of each of its GPUs, as the scheduler counted it
    on_loan: Mapped[bool] = mapped_column(default=False, server_default=false())  # in room that is kept for other work
    stopped_for: Mapped[str | None]  # the waiting workload that it was preempted for
    grace_s: Mapped[int | None]  # which it was given then
    told_to_stop_at: Mapped[datetime | None]
    object_uid: Mapped[str | None]  # of its Job or Pod, which runs nothing until this is stored
    verdict: Mapped[Problem | None] = mapped_column(Document(Problem))  # why the hub ends its pod unasked
    placed_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]

    def topics(self) -> Iterable[Topic]:
        return [Topic("containers"), Topic("server", self.server_id), *[Topic("homes")] * bool(self.spec.home)]


class Workload(Table):
    __tablename__ = "workloads"
    __table_args__ = (  # nearly all rows are the runs of tasks that have ended, and these lead past them
        Index(None, "deleted_at", "task_id"),
        Index(None, "owner_id", "deleted_at"),
        Index(None, "owner_id", "state"),
        Index(None, "assigned_server_id", "deleted_at"),
        Index(None, "assigned_server_id", "state"),
        Index(None, "pool_id", "deleted_at"),
    )

    number: Mapped[int] = mapped_column(primary_key=True)  # the order of arrival
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    name: Mapped[str]
    owner_id: Mapped[str] = mapped_column(ForeignKey("users.id"))
    project_id: Mapped[str | None] = mapped_column(ForeignKey("projects.id"))
    task_id: Mapped[str | None] = mapped_column(index=True)  # None for a container; else it is a run of that task
    task_attempt: Mapped[int | None]
    rank: Mapped[int | None]  # among the task's servers, from 0
    wish: Mapped[Wish] = mapped_column(Document(Wish))
    sealed_env: Mapped[str | None]
    state: Mapped[State] = mapped_column(String, index=True)
    reason: Mapped[str | None]
    reason_code: Mapped[str | None]
    stop_reason: Mapped[Problem | None] = mapped_column(
        Document(Problem)
    )  # while it is stopping, where the hub has one
    assigned_server_id: Mapped[str | None] = mapped_column(ForeignKey("servers.id"))  # for life: its files are there
    pool_id: Mapped[str | None]  # of Kubernetes, for life; there its server can change
    attempt_id: Mapped[str | None]  # the latest
    docker_id: Mapped[str | None]  # the container that has its files
    generation: Mapped[int] = mapped_column(default=0)
    deleting: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    queued_at: Mapped[datetime] = mapped_column(default=now)
    deleted_at: Mapped[datetime | None]

    owner: Mapped[User] = relationship(lazy="joined", innerjoin=True)
    project: Mapped[Project | None] = relationship(lazy="joined")
    attempt: Mapped[Attempt | None] = relationship(
        primaryjoin="foreign(Workload.attempt_id) == Attempt.id", lazy="joined"
    )

    def topics(self) -> Iterable[Topic]:
        yield Topic("tasks" if self.task_id else "containers")
        if self.task_id:
            yield Topic("task", self.task_id)
        if self.state == "queued":
            yield Topic("queued", self.id)
        yield WORK
        yield Topic("workload", self.id)
        if self.assigned_server_id:
            # A server's record lists only what holds room, and the end of that is announced by its attempt.
            yield Topic("server" if self.state in HOLDING else "orders", self.assigned_server_id)


HOLDS = Workload.state.in_([literal(state) for state in sorted(HOLDING)])  # a plain list is spelt out at each run

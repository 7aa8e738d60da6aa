from collections.abc import Iterable

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import Table, Topic, new_id
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.tables import Workload


class Share(Table):
    """With one user, or with one project."""

    __tablename__ = "port_shares"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    port_id: Mapped[str] = mapped_column(ForeignKey("ports.id"), index=True)
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"), index=True)
    project_id: Mapped[str | None] = mapped_column(ForeignKey("projects.id"), index=True)

    user: Mapped[User | None] = relationship(lazy="joined")
    project: Mapped[Project | None] = relationship(lazy="joined")


class Port(Table):
    """A port that its owner has set up or shared. They can open any other as well."""

    __tablename__ = "ports"
    __table_args__ = (UniqueConstraint("workload_id", "number"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    workload_id: Mapped[str] = mapped_column(ForeignKey("workloads.id"))
    number: Mapped[int]
    keep_prefix: Mapped[bool]

    workload: Mapped[Workload] = relationship()
    shares: Mapped[list[Share]] = relationship(cascade="all, delete-orphan", lazy="selectin")

    def topics(self) -> Iterable[Topic]:
        return [Topic("ports"), Topic("ports", self.workload_id)]

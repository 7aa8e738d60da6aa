from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.store.base import ROOM, Table, Topic, new_id, now
from gpuyard.hub.users.tables import User


class Member(Table):
    __tablename__ = "project_members"

    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True, index=True)
    manages: Mapped[bool] = mapped_column(default=False, server_default=false())  # while their role allows it
    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)

    def topics(self) -> Iterable[Topic]:
        return [Topic("projects"), Topic("access", self.user_id), ROOM]


class Project(Table):
    """A deleted one keeps its row, with no members, so that its past work still names it."""

    __tablename__ = "projects"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    quota_gpus: Mapped[float | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    deleted_at: Mapped[datetime | None]
    members: Mapped[list[Member]] = relationship(cascade="all, delete-orphan")

    def topics(self) -> Iterable[Topic]:
        return [Topic("projects"), ROOM]

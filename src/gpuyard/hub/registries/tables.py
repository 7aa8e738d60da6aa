from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import Table, Topic, new_id, now


class Registry(Table):
    __tablename__ = "registries"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    address: Mapped[str] = mapped_column(unique=True)  # a host, perhaps with a path: ghcr.io/vision-lab
    username: Mapped[str]
    sealed_password: Mapped[str | None]
    project_id: Mapped[str | None] = mapped_column(ForeignKey("projects.id"))
    created_at: Mapped[datetime] = mapped_column(default=now)

    project: Mapped[Project | None] = relationship(lazy="joined")

    def topics(self) -> Iterable[Topic]:
        return [Topic("registries"), Topic("images")]

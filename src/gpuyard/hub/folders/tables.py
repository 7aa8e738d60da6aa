from collections.abc import Iterable

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import ROOM, Table, Topic, new_id

PATHS = Topic("paths")  # the host paths that agents are asked to look for


class Folder(Table):
    __tablename__ = "folders"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    path: Mapped[str]
    read_only: Mapped[bool]
    project_id: Mapped[str | None] = mapped_column(ForeignKey("projects.id"))  # None: for everyone

    project: Mapped[Project | None] = relationship(lazy="joined")

    def topics(self) -> Iterable[Topic]:
        return [Topic("folders"), PATHS, ROOM]

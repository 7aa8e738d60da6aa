from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.projects.tables import Project
from gpuyard.hub.store.base import Document, Table, Topic, new_id, now
from gpuyard.hub.users.tables import User
from gpuyard.protocol.builds import Tail

Visibility = Literal["private", "project", "everyone"]
Origin = Literal["saved", "built"]
BuildState = Literal["working", "ready", "failed", "cancelled"]
OWN_IMAGES = Topic("own-images")


class Build(Table):
    """One save or build. Its row stays for good, since a server that is away may still have its image."""

    __tablename__ = "builds"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    own_image_id: Mapped[str] = mapped_column(ForeignKey("own_images.id"), index=True)
    origin: Mapped[Origin] = mapped_column(String)
    container_name: Mapped[str | None]
    dockerfile: Mapped[str | None] = mapped_column(deferred=True)
    base_ids: Mapped[tuple[str, ...]] = mapped_column(Document(tuple[str, ...]), default=())  # builds that it uses
    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"))
    state: Mapped[BuildState] = mapped_column(String, default="working", index=True)
    reason: Mapped[str | None]
    reason_code: Mapped[str | None]
    log: Mapped[Tail | None] = mapped_column(Document(Tail), deferred=True)
    image_id: Mapped[str | None] = mapped_column(index=True)  # Docker's, on the server that made it
    content_id: Mapped[str | None]  # what an agent checks its copy against
    size_bytes: Mapped[int | None]
    holder_ids: Mapped[tuple[str, ...]] = mapped_column(Document(tuple[str, ...]), default=())  # servers
    pushed_to: Mapped[str | None]  # a repository
    push_problem: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]

    def topics(self) -> Iterable[Topic]:
        return [OWN_IMAGES, Topic("images")]


class OwnImage(Table):
    __tablename__ = "own_images"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(index=True)  # in full, with its tag
    owner_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    project_id: Mapped[str | None] = mapped_column(ForeignKey("projects.id"))
    visibility: Mapped[Visibility] = mapped_column(String, default="private")
    current_id: Mapped[str | None]  # the build that new containers get
    latest_id: Mapped[str]
    deleted_at: Mapped[datetime | None]

    owner: Mapped[User] = relationship(lazy="joined", innerjoin=True)
    project: Mapped[Project | None] = relationship(lazy="joined")
    current: Mapped[Build | None] = relationship(
        primaryjoin="foreign(OwnImage.current_id) == Build.id", lazy="joined", viewonly=True
    )
    latest: Mapped[Build] = relationship(
        primaryjoin="foreign(OwnImage.latest_id) == Build.id", lazy="joined", viewonly=True
    )

    def topics(self) -> Iterable[Topic]:
        return [OWN_IMAGES, Topic("images")]

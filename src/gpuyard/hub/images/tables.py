from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.store.base import ROOM, Document, Table, Topic, new_id, now
from gpuyard.hub.users.tables import User
from gpuyard.protocol.cuda import CudaNeed

PULLS = Topic("pulls")  # with their progress, for browsers
PULLS_WANTED = Topic("pulls", "wanted")

Outcome = Literal["succeeded", "failed", "cancelled"]


class Pin(Table):
    __tablename__ = "image_pins"

    name: Mapped[str] = mapped_column(primary_key=True)  # canonical

    def topics(self) -> Iterable[Topic]:
        return [Topic("images")]


class Need(Table):
    """It outlasts the image, so that a server is spared the next pull of one that it cannot run."""

    __tablename__ = "image_needs"

    name: Mapped[str] = mapped_column(primary_key=True)  # canonical
    claims: Mapped[dict[str, CudaNeed]] = mapped_column(Document(dict[str, CudaNeed]))  # by server id

    def topics(self) -> Iterable[Topic]:
        return [ROOM]


class Miss(Table):
    """The latest time that a user's work failed to pull an image that another server had.

    It binds only what that user had queued by then: the image may have been pushed since, or the server be at fault.
    """

    __tablename__ = "image_misses"

    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)  # canonical
    at: Mapped[datetime]

    def topics(self) -> Iterable[Topic]:
        return [ROOM]


class Pull(Table):
    __tablename__ = "image_pulls"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    image: Mapped[str]
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"))
    at_once: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)

    def topics(self) -> Iterable[Topic]:
        return [PULLS]


class PullPart(Table):
    """One server's part of a pull."""

    __tablename__ = "image_pull_parts"

    pull_id: Mapped[str] = mapped_column(ForeignKey("image_pulls.id", ondelete="CASCADE"), primary_key=True)
    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"), primary_key=True)
    outcome: Mapped[Outcome | None] = mapped_column(String, index=True)
    reason: Mapped[str | None]
    reason_code: Mapped[str | None]

    def topics(self) -> Iterable[Topic]:
        return [PULLS, PULLS_WANTED]

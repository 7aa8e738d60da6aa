from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from sqlalchemy import BigInteger, ForeignKey, String, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.store.base import ROOM, Table, Topic, new_id, now
from gpuyard.hub.users.tables import User

HOMES = Topic("homes")
PLACES = Topic("home-places")  # unlike HOMES, not at each start and end of work that uses one
MOVES = Topic("moves")
MoveState = Literal["waiting", "copying", "succeeded", "failed"]


class Home(Table):
    """On one server's disk, on a shared root, or with neither, at its user's `home_path`."""

    __tablename__ = "homes"

    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    server_id: Mapped[str | None] = mapped_column(ForeignKey("servers.id"))
    root: Mapped[str | None]
    made: Mapped[bool] = mapped_column(default=False)  # from then on, no agent may make it again
    since: Mapped[datetime | None] = mapped_column(default=now)  # it has this place
    deed_given: Mapped[bool] = mapped_column(default=False, server_default=false(), index=True)  # to its server
    size_bytes: Mapped[int | None] = mapped_column(BigInteger)
    measured_at: Mapped[datetime | None]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)

    def put(self, server_id: str | None, root: str | None) -> None:
        if (self.server_id, self.root) != (server_id, root):
            self.server_id, self.root, self.since, self.deed_given = server_id, root, now(), False

    def topics(self) -> Iterable[Topic]:
        return [HOMES, PLACES, ROOM]


class Move(Table):
    """Each server keeps its copy closed until it has been told the outcome."""

    __tablename__ = "home_moves"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    source_id: Mapped[str] = mapped_column(ForeignKey("servers.id"))
    target_id: Mapped[str] = mapped_column(ForeignKey("servers.id"))
    root: Mapped[str | None]  # the target's shared root
    limit_bytes: Mapped[int | None] = mapped_column(BigInteger)  # set where nobody asked for the move
    state: Mapped[MoveState] = mapped_column(String, default="waiting")
    reason: Mapped[str | None]
    source_told: Mapped[bool] = mapped_column(default=False, index=True)
    target_told: Mapped[bool] = mapped_column(default=False, index=True)
    started_at: Mapped[datetime] = mapped_column(default=now)

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)

    @property
    def closes_home(self) -> bool:
        return not (self.target_told if self.state == "succeeded" else self.source_told)

    def topics(self) -> Iterable[Topic]:
        return [HOMES, MOVES, ROOM]


class ContainerSize(Table):
    __tablename__ = "container_sizes"

    workload_id: Mapped[str] = mapped_column(ForeignKey("workloads.id"), primary_key=True)
    size_bytes: Mapped[int] = mapped_column(BigInteger)

    def topics(self) -> Iterable[Topic]:
        return [HOMES]


class OverQuota(Table):
    """The user has been warned, and is not warned again until they have been under their quota."""

    __tablename__ = "over_quota"

    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ForeignKey, select
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import ROOM, Document, Table, Topic, new_id, now
from gpuyard.kube.launch import Settings

POOLS = Topic("pools")


class Pool(Table):
    """A removed one keeps its row, for the servers that were its nodes."""

    __tablename__ = "pools"

    number: Mapped[int] = mapped_column(primary_key=True)  # the order in which they are tried
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    name: Mapped[str]
    address: Mapped[str]
    namespace: Mapped[str]
    version: Mapped[str]  # of Kubernetes, when the kubeconfig was given
    sealed_credentials: Mapped[str | None]
    reads_all_secrets: Mapped[bool | None]  # with those, when they were given
    settings: Mapped[Settings] = mapped_column(Document(Settings))
    told_restore_id: Mapped[str | None]  # the restore after which it has told what ran in it
    created_at: Mapped[datetime] = mapped_column(default=now)
    deleted_at: Mapped[datetime | None]

    def topics(self) -> Iterable[Topic]:
        return [POOLS, ROOM]


class PoolHome(Table):
    """The user's work has run with a home in this pool."""

    __tablename__ = "pool_homes"

    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    pool_id: Mapped[str] = mapped_column(ForeignKey("pools.id"), primary_key=True)

    def topics(self) -> Iterable[Topic]:
        return [Topic("homes"), Topic("home-places"), ROOM]


PRESENT = select(Pool).where(Pool.deleted_at.is_(None)).order_by(Pool.number)

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import Document, Table, Topic, new_id, now
from gpuyard.protocol.facts import HostFacts

_PRESENT = text("deleted_at IS NULL")


class Server(Table):
    """A deleted server keeps its row, for the attempts that ran there and to tell its agent why it is refused."""

    __tablename__ = "servers"
    __table_args__ = (
        # Its migration has `postgresql_where` too, which here would load that whole dialect into every hub.
        Index(None, "name", unique=True, sqlite_where=_PRESENT),
        Index(None, "pool_id", "node_name", unique=True),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    credential_digest: Mapped[str | None] = mapped_column(unique=True)
    machine_id: Mapped[str | None]
    pool_id: Mapped[str | None]  # these two are set for a node of a Kubernetes pool, which has no agent
    node_name: Mapped[str | None]
    ip_address: Mapped[str | None]
    host: Mapped[HostFacts | None] = mapped_column(Document(HostFacts))
    agent_version: Mapped[str | None]
    joined_at: Mapped[datetime] = mapped_column(default=now)
    last_online_at: Mapped[datetime | None]
    xids_told_until: Mapped[datetime | None]  # by the server's own clock
    deleted_at: Mapped[datetime | None]

    def topics(self) -> Iterable[Topic]:
        return [Topic("servers"), Topic("server", self.id)]

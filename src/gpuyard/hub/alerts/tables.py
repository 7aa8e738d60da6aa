from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ForeignKey, Index, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.health.troubles import Kind
from gpuyard.hub.store.base import Document, Table, Topic, new_id


class Alert(Table):
    """It ends as soon as its trouble is gone, and closes once that has stayed away. Until then it can open again."""

    __tablename__ = "alerts"
    __table_args__ = (Index(None, "key", "id"), Index(None, "closed_at"))

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str]
    kind: Mapped[Kind] = mapped_column(String)
    server_id: Mapped[str]
    server_name: Mapped[str]
    gpu_uuid: Mapped[str | None]
    gpu_ordinal: Mapped[int | None]
    cause: Mapped[str]
    cure: Mapped[str | None]
    command: Mapped[str | None]
    relapses: Mapped[int]  # how often the trouble has come back lately
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime | None]
    ending: Mapped[str | None]  # why it ended, where it was not mended
    closed_at: Mapped[datetime | None]

    def topics(self) -> Iterable[Topic]:
        return [Topic("alerts")]


class Channel(Table):
    __tablename__ = "alert_channels"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(unique=True)
    service: Mapped[str]
    sealed_url: Mapped[str]
    kinds: Mapped[list[Kind]] = mapped_column(Document(list[Kind]))
    last_sent_at: Mapped[datetime | None]
    last_error: Mapped[str | None]  # None once a message has gone through
    last_error_at: Mapped[datetime | None]

    def topics(self) -> Iterable[Topic]:
        return [Topic("alert-channels")]


class Delivery(Table):
    """A channel is owed news of an alert: first that it began, then that it ended. The row goes with the second."""

    __tablename__ = "alert_deliveries"
    __table_args__ = (Index(None, "alert_id"),)

    channel_id: Mapped[str] = mapped_column(ForeignKey(Channel.id, ondelete="CASCADE"), primary_key=True)
    alert_id: Mapped[int] = mapped_column(ForeignKey(Alert.id, ondelete="CASCADE"), primary_key=True)
    beginning_told: Mapped[bool] = mapped_column(default=False)
    alert: Mapped[Alert] = relationship(lazy="joined")

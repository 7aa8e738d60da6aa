from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlalchemy import ForeignKey, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from gpuyard.hub.backups.hindsight import SetAside
from gpuyard.hub.store.base import ROOM, Document, Table, Topic
from gpuyard.hub.store.statements import kept_until

BACKUPS, RESTORE = Topic("backups"), Topic("restore")
AFTERMATH = timedelta(days=30)  # of a restore: so long, an admin may still be setting things right


class LastBackup(Table):
    """One row, of the last that the hub made by itself or was asked for."""

    __tablename__ = "last_backup"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    problem: Mapped[str | None]

    def topics(self) -> Iterable[Topic]:
        return [BACKUPS]


class Restore(Table):
    """One row, of the last. Until it is released, the work that waited in the backup does not start."""

    __tablename__ = "restores"

    id: Mapped[str] = mapped_column(primary_key=True)
    made_at: Mapped[datetime]  # the backup
    knows_until: Mapped[datetime]  # its last log entry
    restored_at: Mapped[datetime]
    knows_every_server: Mapped[bool]
    first_free_uid: Mapped[int]
    # The agents that called and are not in the backup: addresses, by their credentials' digests.
    strangers: Mapped[dict[str, str]] = mapped_column(Document(dict[str, str]))
    # The runs that went on in the backup. Why any other was stopped, the backup knows.
    open_run_ids: Mapped[set[str]] = mapped_column(Document(set[str]), server_default="[]")
    released_at: Mapped[datetime | None]
    set_aside: Mapped[SetAside | None] = mapped_column(Document(SetAside), deferred=True)

    def topics(self) -> Iterable[Topic]:
        return [RESTORE, ROOM]


class ToldServer(Table):
    """It has told what it did after the backup that was last restored."""

    __tablename__ = "told_servers"

    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"), primary_key=True)
    # Since when it has each, by user id.
    homes: Mapped[dict[str, datetime]] = mapped_column(Document(dict[str, datetime]), server_default="{}")

    def topics(self) -> Iterable[Topic]:
        return [RESTORE]


_HOLDING = select(Restore.restored_at).where(Restore.released_at.is_(None))


def held_since(db: Session) -> datetime | None:
    """When the hub was restored, for as long as it waits for its servers."""
    return kept_until(RESTORE, db, lambda: db.connection().scalar(_HOLDING))

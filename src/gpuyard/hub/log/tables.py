from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from sqlalchemy import String
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import Table, Topic, now

Outcome = Literal["ok", "refused", "failed"]


class LogEntry(Table):
    """It holds names as they were at the time, and no foreign key, so it outlives what it speaks of.

    Every change writes one, so the table has no index but its key. Look entries up through `log/finding.py`.
    """

    __tablename__ = "log"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    actor: Mapped[str]
    actor_id: Mapped[str | None]
    address: Mapped[str | None]
    action: Mapped[str]
    target: Mapped[str | None]
    target_kind: Mapped[str | None]
    target_id: Mapped[str | None]
    owner_id: Mapped[str | None]  # the user whom the target belongs to, who may read this entry
    server_id: Mapped[str | None]  # where the target is
    parent_id: Mapped[str | None]  # what the target is part of, such as a sweep, whose history shows this entry too
    outcome: Mapped[Outcome] = mapped_column(String)
    detail: Mapped[str | None]

    def topics(self) -> Iterable[Topic]:
        return [Topic("log")]

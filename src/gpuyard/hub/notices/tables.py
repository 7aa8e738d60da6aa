from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import Table, Topic, now


class Notice(Table):
    """It lasts until its user dismisses it. The log keeps it after that."""

    __tablename__ = "notices"
    __table_args__ = ({"sqlite_autoincrement": True},)  # or dismissing one could hit a newer one with its id

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    container_id: Mapped[str | None] = mapped_column(ForeignKey("workloads.id"), index=True)
    task_id: Mapped[str | None]
    sweep_id: Mapped[str | None]
    class_id: Mapped[str | None]
    title: Mapped[str | None]  # the name of what it is about
    at: Mapped[datetime] = mapped_column(default=now)
    code: Mapped[str]
    detail: Mapped[str]
    mailed_at: Mapped[datetime | None]
    among_few: Mapped[bool] = mapped_column(
        default=False, server_default=false()
    )  # newer ones with its code push it out

    def topics(self) -> Iterable[Topic]:
        return [Topic("notices")]

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from sqlalchemy import BigInteger, ForeignKey, Index, String
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import Table, Topic, now

Keeping = Literal["fetching", "kept", "cut", "deleted"]  # only a log is cut: what had come of it is kept


class Result(Table):
    """Of a run that has ended and left something."""

    __tablename__ = "results"
    __table_args__ = (
        Index(None, "owner_id", "log_bytes", "output_bytes"),
        Index(None, "log", "created_at"),
        Index(None, "outputs", "created_at"),
    )

    run_id: Mapped[str] = mapped_column(ForeignKey("workloads.id"), primary_key=True)
    task_id: Mapped[str] = mapped_column(index=True)
    owner_id: Mapped[str] = mapped_column(ForeignKey("users.id"))
    log: Mapped[Keeping] = mapped_column(String)
    log_bytes: Mapped[int] = mapped_column(BigInteger, default=0)
    outputs: Mapped[Keeping] = mapped_column(String)
    output_bytes: Mapped[int] = mapped_column(BigInteger, default=0)
    problem: Mapped[str | None]  # what is missing of its outputs, and why
    on_server_until: Mapped[datetime | None] = mapped_column(index=True)  # while some that were over a limit are there
    created_at: Mapped[datetime] = mapped_column(default=now)

    def topics(self) -> Iterable[Topic]:
        return [Topic("tasks"), Topic("task", self.task_id)]


class Code(Table):
    __tablename__ = "code"

    owner_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    size_bytes: Mapped[int] = mapped_column(BigInteger)
    used_at: Mapped[datetime] = mapped_column(default=now)

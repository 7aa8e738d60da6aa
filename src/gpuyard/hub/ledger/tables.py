from collections.abc import Iterable
from typing import Literal

from sqlalchemy import CheckConstraint, ForeignKey, String, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.gpu.reading import Health
from gpuyard.hub.store.base import Table, Topic
from gpuyard.scheduler.model import WHOLE

MOST_MIG_SLICES = 8
Mode = Literal["whole", "mig"]  # shares need no mode: one of them leaves no room for a whole GPU's thousandths


class Gpu(Table):
    """Named by its UUID within its server, so that no agent can claim another server's GPU."""

    __tablename__ = "gpus"
    __table_args__ = (
        UniqueConstraint("server_id", "uuid"),
        CheckConstraint("allocated <= capacity", name="not_overbooked"),
        CheckConstraint("allocated >= 0", name="not_negative"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"))
    uuid: Mapped[str]
    index: Mapped[int]
    name: Mapped[str | None]
    memory_total_mib: Mapped[int | None]
    health: Mapped[Health] = mapped_column(String)  # as last reported
    mode: Mapped[Mode] = mapped_column(String)
    capacity: Mapped[int] = mapped_column(default=WHOLE)
    allocated: Mapped[int] = mapped_column(default=0)

    def topics(self) -> Iterable[Topic]:
        return [Topic("server", self.server_id)]


class Allocation(Table):
    __tablename__ = "allocations"

    attempt_id: Mapped[str] = mapped_column(ForeignKey("attempts.id"), primary_key=True)
    gpu_id: Mapped[int] = mapped_column(ForeignKey("gpus.id"), primary_key=True, index=True)
    thousandths: Mapped[int]


class MigSlice(Table):
    """Its key is the parent and the memory slice, so the database refuses two placements that overlap."""

    __tablename__ = "mig_slices"

    gpu_id: Mapped[int] = mapped_column(ForeignKey("gpus.id"), primary_key=True)
    slice: Mapped[int] = mapped_column(primary_key=True)
    attempt_id: Mapped[str] = mapped_column(ForeignKey("attempts.id"), index=True)

from collections.abc import Iterable
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import ROOM, Table, Topic


class Setting(Table):
    __tablename__ = "settings"

    section: Mapped[str] = mapped_column(primary_key=True)
    values: Mapped[dict[str, Any]] = mapped_column(JSON)

    def topics(self) -> Iterable[Topic]:
        return [Topic("settings"), Topic("settings", self.section), ROOM]

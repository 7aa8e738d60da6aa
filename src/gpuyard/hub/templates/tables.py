from collections.abc import Iterable
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import Table, Topic, new_id


class Template(Table):
    __tablename__ = "templates"

    number: Mapped[int] = mapped_column(primary_key=True)  # the order in which they are shown
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    values: Mapped[dict[str, Any]] = mapped_column(JSON)  # a NewTemplate

    def topics(self) -> Iterable[Topic]:
        return [Topic("templates")]

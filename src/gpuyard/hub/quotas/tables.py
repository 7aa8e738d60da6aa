from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import Table


class PastUse(Table):
    """What a user's ended attempts add to their recent use, as of `at`."""

    __tablename__ = "past_use"

    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    thousandths: Mapped[float]
    at: Mapped[datetime]

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from gpuyard.hub.store.base import Table, Topic, new_id, now
from gpuyard.hub.users.tables import User


class SshKey(Table):
    """Its fingerprint is all that a sign-in needs, since the client sends the key itself."""

    __tablename__ = "ssh_keys"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    name: Mapped[str]
    algorithm: Mapped[str]
    fingerprint: Mapped[str] = mapped_column(unique=True)  # it alone says who signs in
    created_at: Mapped[datetime] = mapped_column(default=now)
    used_at: Mapped[datetime | None]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)

    @property
    def owner(self) -> str:
        return self.user.username

    def topics(self) -> Iterable[Topic]:
        return [Topic("ssh-key", self.id)]

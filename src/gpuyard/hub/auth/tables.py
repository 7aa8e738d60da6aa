from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.store.base import Table, Topic, new_id, now


class Token(Table):
    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), index=True)
    name: Mapped[str | None]  # a personal token has one, and a sign-in has none
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime]

    def topics(self) -> Iterable[Topic]:
        return [Topic("access", self.user_id)]


class SignInCode(Table):
    __tablename__ = "sign_in_codes"

    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    digest: Mapped[str]
    issuer_id: Mapped[str | None]  # None: the hub itself
    expires_at: Mapped[datetime]


class ProviderSecret(Table):
    """Apart from its section of the settings, since those are shown, logged and exported."""

    __tablename__ = "provider_secrets"

    section: Mapped[str] = mapped_column(primary_key=True)
    sealed: Mapped[str]

    def topics(self) -> Iterable[Topic]:
        return [Topic("settings")]

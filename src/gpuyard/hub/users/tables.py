from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from sqlalchemy import String, false
from sqlalchemy.orm import Mapped, mapped_column, validates

from gpuyard.hub.auth.rights import Actor, Role
from gpuyard.hub.log.act import Target
from gpuyard.hub.store.base import ROOM, Document, Table, Topic, new_id, now

Source = Literal["ldap", "oidc"]


class User(Table):
    __tablename__ = "users"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    username: Mapped[str] = mapped_column(unique=True)  # in lower case
    role: Mapped[Role] = mapped_column(String)
    uid: Mapped[int] = mapped_column(unique=True)  # it owns their files on every server
    gid: Mapped[int | None]  # None: the same as the UID
    groups: Mapped[tuple[int, ...] | None] = mapped_column(Document(tuple[int, ...]))
    home_path: Mapped[str | None]  # a home that the site had before gpuyard
    may_be_root: Mapped[bool] = mapped_column(default=False, server_default=false())
    quota_gib: Mapped[float | None]  # None: the default in the settings
    quota_gpus: Mapped[float | None]  # the same
    password_hash: Mapped[str | None]
    full_name: Mapped[str | None]
    email: Mapped[str | None]
    student_id: Mapped[str | None]  # from a roster; text, since it can have leading zeros
    added_by_id: Mapped[str | None]  # the user who made the account
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    added_for_id: Mapped[str | None]  # the project whose roster made the account
    source: Mapped[Source | None] = mapped_column(String)  # None: a local account
    outside_id: Mapped[str | None] = mapped_column(index=True)  # lasting, where a name can pass to someone else
    group_role: Mapped[Role | None] = mapped_column(String)  # what their groups gave, which they can also take away
    group_project_ids: Mapped[tuple[str, ...] | None] = mapped_column(Document(tuple[str, ...]))  # the same
    sealed_totp: Mapped[str | None]
    totp_step: Mapped[int | None]  # of the last code that was used
    recovery_digests: Mapped[tuple[str, ...] | None] = mapped_column(Document(tuple[str, ...]))

    @validates("password_hash")
    def _become_local(self, _key: str, password_hash: str | None) -> str | None:
        """An account has one way in, so a password ends its link to LDAP or OIDC."""
        if password_hash:
            self.source = self.outside_id = None
        return password_hash

    @property
    def signs_in_with(self) -> Literal["password"] | Source | None:
        return "password" if self.password_hash else self.source

    @property
    def has_totp(self) -> bool:
        return self.sealed_totp is not None

    @property
    def actor(self) -> Actor:
        return Actor(self.username, self.id, self.role)

    @property
    def target(self) -> Target:
        return Target("user", self.id, self.username, self.id)

    def topics(self) -> Iterable[Topic]:
        return [Topic("users"), Topic("access", self.id), Topic("homes"), ROOM]

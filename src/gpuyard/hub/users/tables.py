from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import String, false
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.auth.rights import Role
from gpuyard.hub.store.base import ROOM, Document, Table, Topic, new_id, now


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

    def topics(self) -> Iterable[Topic]:
        return [Topic("users"), Topic("access", self.id), Topic("homes"), ROOM]

"""Users and their roles."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TypedDict, Unpack

from gpuyard.client.connection import NULL, Connection, Filter, Record
from gpuyard.client.lookup import find
from gpuyard.client.projects import Project, Projects
from gpuyard.client.rosters import RosterImported
from gpuyard.client.uploads import send_file


class User(Record, frozen=True, kw_only=True):
    id: str
    username: str
    role: str  # admin, manager, member or viewer
    uid: int | None = None  # that their containers run as
    gid: int | None = None  # None: the same as the UID
    groups: tuple[int, ...] = ()
    home_path: str | None = None
    may_be_root: bool = False
    quota_gib: float | None = None  # None: the default
    quota_gpus: float | None = None  # None: the default
    full_name: str | None = None
    email: str | None = None
    signs_in_with: str | None = None  # password, ldap or oidc. None: nobody has claimed the account yet
    has_totp: bool = False
    student_id: str | None = None
    disabled: bool = False
    created_at: datetime | None = None


class Account(TypedDict, total=False):
    """What only an admin sets."""

    uid: int
    gid: int
    groups: Sequence[int]
    home_path: str  # an existing home on the servers; empty for none
    may_be_root: bool
    quota_gib: float | None  # 0: no quota. None: the default
    quota_gpus: float | None  # the most at once. None: the default


def _body(account: Account) -> dict[str, object]:
    return {name: NULL if value is None else value for name, value in account.items()}


class Me(Record, frozen=True, kw_only=True):
    user: User
    rights: tuple[str, ...] = ()
    version: str | None = None  # the hub's


class Users:
    """Wherever a user is asked for, their username, their id or a `User` will do."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(
        self,
        username: str,
        password: str,
        *,
        role: str = "member",
        full_name: str | None = None,
        email: str | None = None,
        student_id: str | None = None,
        **account: Unpack[Account],
    ) -> User:
        body = {"username": username, "password": password, "role": role, "full_name": full_name, "email": email}
        return self._connection.create(User, "/users", {**body, "student_id": student_id, **_body(account)})

    def get(self, user: User | str) -> User:
        return find("user", user.id if isinstance(user, User) else user, self.list(), lambda found: [found.username])

    def change(
        self,
        user: User | str,
        *,
        role: str | None = None,
        disabled: bool | None = None,
        password: str | None = None,
        full_name: str | None = None,
        email: str | None = None,
        student_id: str | None = None,
        **account: Unpack[Account],
    ) -> User:
        """What is left as None stays as it is."""
        body = {"role": role, "disabled": disabled, "password": password, "full_name": full_name, "email": email}
        path = f"/users/{(user if isinstance(user, User) else self.get(user)).id}"
        return self._connection.parse(
            User, self._connection.request("PATCH", path, {**body, "student_id": student_id, **_body(account)})
        )

    def import_roster(
        self,
        file: Path | str | bytes,
        *,
        project: Project | str | None = None,
        dry_run: bool = False,
        columns: Sequence[str] = (),
        header_row: int | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> RosterImported:
        """`file` is a path, or the content. The last four overrule what the hub makes of it."""
        choices: dict[str, Filter] = {
            "columns": [*columns],
            "header_row": header_row,
            "encoding": encoding,
            "sheet": sheet,
        }
        project_id = None if project is None else Projects(self._connection).get(project).id
        query = {"project_id": project_id, "dry_run": dry_run, **choices}
        return send_file(self._connection, RosterImported, "/users/import", file, query)

    def change_own_password(self, current_password: str, new_password: str) -> None:
        body = {"current_password": current_password, "new_password": new_password}
        self._connection.request("PUT", "/me/password", body)

    def list(self) -> list[User]:
        return list(self._connection.pages(User, "/users"))

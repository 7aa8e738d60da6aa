from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from gpuyard.hub.api.fields import MAX_PASSWORD_LENGTH, Answer, Body, Line, Password, satisfying
from gpuyard.hub.auth.rights import Role
from gpuyard.hub.folders.paths import PathOrNone
from gpuyard.hub.homes.settings import MAX_QUOTA_GIB
from gpuyard.hub.quotas.settings import GpuQuota

Username = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=64),
    satisfying(r"[a-z0-9_][a-z0-9._@-]*", "must start with a letter or digit, and hold only a-z, 0-9 and . _ @ -"),
]
Email = Annotated[Line, satisfying(r"(?:[^@\s]+@[^@\s]+)?", "must look like name@example.org")]
SignsInWith = Annotated[
    Literal["password", "ldap", "oidc"] | None, Field(description="Null: nobody has claimed the account yet.")
]


NOBODY = (65534, 65535)
_FIRST_UID, _FIRST_GID = 1000, 100  # `users` is 100


def is_ordinary(number: int, lowest: int = _FIRST_UID) -> bool:
    return lowest <= number < 2**31 and number not in NOBODY


def _ordinary(lowest: int) -> AfterValidator:
    def check(number: int) -> int:
        if not is_ordinary(number, lowest):
            raise ValueError(f"must be {lowest} or more, and not nobody's; {number} is one of the system's own")
        return number

    return AfterValidator(check)


Uid = Annotated[int, Field(strict=True, ge=0, lt=2**31), _ordinary(_FIRST_UID)]
Gid = Annotated[int, Field(strict=True, ge=0, lt=2**31), _ordinary(_FIRST_GID)]


class Account(Body):
    """Only an admin sets these."""

    uid: Uid | None = None
    gid: Gid | None = Field(default=None, description="By default, the same as the UID.")
    groups: Annotated[list[Gid], Field(max_length=64)] | None = Field(default=None, description="Further GIDs.")
    home_path: PathOrNone | None = Field(default=None, description="An existing home on the servers. Empty: none.")
    may_be_root: bool | None = None
    quota_gib: float | None = Field(default=None, ge=0, le=MAX_QUOTA_GIB, description="0: no limit. Null: the default.")
    quota_gpus: GpuQuota | None = Field(
        default=None, description="The most GPUs at once; 0 allows none. Null: the default."
    )


class Profile(Account):
    username: Username
    role: Role = "member"
    full_name: Line | None = None
    email: Email | None = None
    student_id: Line | None = None


class NewUser(Profile):
    password: Password


class UserChange(Account):
    """What is absent or null stays as it is, but for a null quota. An empty text clears its field."""

    role: Role | None = None
    disabled: bool | None = None
    password: Password | None = None
    full_name: Line | None = None
    email: Email | None = None
    student_id: Line | None = None


class PasswordChange(Body):
    current_password: Annotated[str, StringConstraints(max_length=MAX_PASSWORD_LENGTH)]
    new_password: Password


class User(Answer):
    id: str
    username: str
    role: Role
    uid: int
    gid: int | None = Field(description="Null: the same as the UID.")
    groups: Annotated[list[int], BeforeValidator(lambda groups: groups or [])]
    home_path: str | None
    may_be_root: bool
    quota_gib: float | None
    quota_gpus: float | None = Field(description="Null: the default.")
    full_name: str | None
    email: str | None
    student_id: str | None
    signs_in_with: SignsInWith
    has_totp: bool
    disabled: bool
    created_at: datetime


class Me(Answer):
    user: User
    rights: list[str]
    version: str

"""The folders of a server that a container can be given."""

import hashlib
from typing import Annotated

from msgspec import Meta, Struct

HOMES_INSIDE = "/home"
# Apart from HOMES_INSIDE, so that starting a container with and without the home never hides a file.
OWN_HOMES_INSIDE = "/local"
FOLDERS_INSIDE = "/shared"
NO_CLASS_FOLDER = "no-class-folder"  # the code where something else is in its place
FOLDER_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
USERNAME = r"[a-z0-9_][a-z0-9._@-]{0,63}"


class HomePlace(Struct, frozen=True, kw_only=True):
    """With neither `root` nor `path`, it is on the server's own disk."""

    root: str | None = None  # a shared disk: see `disk_id`
    path: str | None = None  # a home that the site had before gpuyard
    is_new: bool = False  # only then may the agent make it

    @property
    def is_local(self) -> bool:
        return self.root is None and self.path is None


class SharedFolder(Struct, frozen=True, kw_only=True):
    name: str
    path: str
    read_only: bool


class Storage(Struct, frozen=True, kw_only=True):
    """What an agent can mount."""

    local_homes: Annotated[tuple[str, ...], Meta(max_length=100_000)] = ()  # by username
    moves: Annotated[dict[str, str], Meta(max_length=1000)] = {}  # the ids of those that close a home, by username
    shared_root: str | None = None  # its name, while it is mounted
    shared_key: str = ""  # a secret that lies on it, and that no hub gives out
    problem: str | None = None  # why no new home can be made here
    can_move: bool = True
    allowed_paths: tuple[str, ...] = ()
    paths: dict[str, str | None] = {}  # those in the hub's orders, each with why it cannot be mounted

    @property
    def shared_disk(self) -> str | None:
        return self.shared_root and disk_id(self.shared_root, self.shared_key)


def disk_id(name: str, key: str) -> str:
    """Whoever knows only the name or the id of a shared disk has another disk."""
    return f"{name}#{hashlib.sha256(key.encode()).hexdigest()[:32]}"


def disk_name(disk: str) -> str:
    return disk.rpartition("#")[0] or disk

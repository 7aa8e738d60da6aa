"""What a data folder holds, and which of it goes into a backup."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from gpuyard.errors import GpuyardError
from gpuyard.hub.store import places, remembered
from gpuyard.hub.store.vault import SECRET_KEY

DATABASE = "gpuyard.db"
SIDE_DATABASES = ("history.db", "usage.db")
VERSION = "version"  # of the last gpuyard that opened the folder
SMALL = (VERSION, SECRET_KEY, "tls", "gateway")
USERS_FILES = places.USERS_FILES

BACKUPS = "backups"
REPLACED = "replaced"  # by restores
NOTE = "restored.json"  # from a restore, for the hub's next start
UNFINISHED = "restore-unfinished"
REMADE = ("log-index.db", "hub.lock", f"{DATABASE}.lock", remembered.FILE_NAME, places.ID_FILE, places.POINTER)
# `gpuyard up` keeps its agent's data here, with people's homes, and a demo's. Neither is the hub's.
OTHERS = ("agent", "sim", "demo", "lost+found")
DRAFTS = (".*", "*.draft")


class BackupError(GpuyardError):
    pass


class CommitInDoubt(BackupError):
    pass


def require_users_files(data: Path) -> None:
    if (place := places.pointer_in(data)) and not places.is_there(place):
        raise BackupError(
            f"The users' files are not in {place.path}; mount that folder, or delete {data / places.POINTER} to do "
            "without it."
        )


def version_of(data: Path) -> str | None:
    try:
        return (data / VERSION).read_text("ascii", "replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None


def files_under(path: Path) -> Iterator[Path]:
    """`path` may be a link, as to another disk. No link below it is followed, since root may be reading."""
    if path.is_file():
        yield path
        return
    try:
        entries = sorted(os.scandir(path), key=lambda entry: entry.name)
    except FileNotFoundError:
        return
    for entry in entries:
        if not (entry.is_symlink() or _is_draft(entry.name)) and (entry.is_file() or entry.is_dir()):
            yield from files_under(Path(entry.path))


def _is_draft(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in DRAFTS)

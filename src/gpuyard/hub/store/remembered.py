"""The folder of a hub on PostgreSQL names its database, so that no command takes it for one on SQLite."""

import os
from pathlib import Path

from sqlalchemy import URL

from gpuyard.hub.errors import CannotStart
from gpuyard.shared.files import write_whole

FILE_NAME = "database.url"


def recall(folder: Path) -> str | None:
    try:
        return (folder / FILE_NAME).read_text(errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        advice = "; use sudo for the service's folder" * isinstance(error, PermissionError)
        raise CannotStart(f"Cannot use the data folder {folder} ({error.strerror}){advice}.") from error


def chosen(folder: Path, given: str | None) -> str | None:
    """None stands for the SQLite file in the folder."""
    kept, file = recall(folder), folder / FILE_NAME
    if kept is None or (given and not given.startswith("sqlite")):
        return given
    if given:
        raise CannotStart(f"The hub of {folder} is on PostgreSQL; leave --database out, or delete {file} to go back.")
    if not kept.startswith("postgres"):
        raise CannotStart(f"{file} holds no postgresql:// URL; give --database.")
    return kept


def remember(folder: Path, url: URL) -> None:
    text = url.set(drivername="postgresql").render_as_string(hide_password=False)
    if recall(folder) != text:
        write_whole(folder / FILE_NAME, f"{text}\n".encode())
        if os.geteuid() == 0:  # for a hub that runs under its own account
            os.lchown(folder / FILE_NAME, folder.stat().st_uid, folder.stat().st_gid)

"""Where the users' files are. An id in the folder tells it from another of that name, such as an empty mount point."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from gpuyard.hub.errors import CannotStart
from gpuyard.hub.store.base import new_id
from gpuyard.hub.store.roll import Place
from gpuyard.shared.files import write_whole

USERS_FILES = ("results", "code", "classes")
ID_FILE = "files-id"
POINTER = "files.json"  # in a data folder whose users' files are elsewhere
LOOK_S = 3

_stuck: dict[Path, threading.Thread] = {}


class Found(NamedTuple):
    folder: Path
    problem: str | None = None  # it is not the one on record


def users_files(data: Path) -> Path:
    """Where the last hub on this data folder kept them."""
    return Path(place.path) if (place := pointer_in(data)) else data


def path_of(data: Path, name: str) -> Path:
    """Of an entry of the data folder, which may be one of the users' files."""
    return (users_files(data) if name in USERS_FILES else data) / name


def pointer_in(data: Path) -> Place | None:
    try:
        return msgspec.json.decode((data / POINTER).read_bytes(), type=Place)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except msgspec.DecodeError as error:
        raise CannotStart(f"{data / POINTER} is damaged; delete it, and start the hub with --files.") from error


def is_there(place: Place) -> bool:
    return _id_in(Path(place.path)) == place.id


def find(data: Path, given: Path | None, recorded: Place | None) -> Found:
    if recorded is None:
        return Found(given or users_files(data))
    for folder in [given] if given else [Path(recorded.path), users_files(data), data]:
        if _id_in(folder) == recorded.id and os.access(folder, os.W_OK):
            return Found(folder)
    problem = (
        f"It cannot see or write the users' files in {recorded.path}, so earlier logs, outputs, code and hand-outs are "
        f"missing while it is active. Give it --files with the folder whose {ID_FILE} holds {recorded.id}."
    )
    return Found(data, problem)


def follow(data: Path, given: Path | None, recorded: Place | None) -> Found:
    """For a standby, whose data folder a backup or a restore can be given too."""
    found = find(data, given, recorded)
    if recorded:
        _point(data, Place(recorded.id, str(found.folder)), found)
    return found


def require_moved(data: Path, given: Path | None, recorded: Place | None) -> None:
    """--files must not leave behind the files that are in plain sight."""
    old = Path(recorded.path) if recorded else users_files(data)
    if given is None or given.resolve() == old.resolve() or (recorded and recorded.id == _id_in(given)):
        return
    if (recorded is None or is_there(recorded)) and (left := _contents(old)):
        names = ", ".join(left + [ID_FILE] * (old / ID_FILE).exists())
        raise CannotStart(f"The users' files are in {old}; move {names} from there to {given}, or leave --files out.")


def settle(data: Path, given: Path | None, recorded: Place | None) -> tuple[Found, Place]:
    """For the hub that is about to serve. Answers also what to record."""
    if (
        recorded
        and given
        and given != Path(recorded.path)
        and is_there(recorded)
        and not _contents(Path(recorded.path))
    ):
        recorded = None  # nothing is there yet to be missed
    found = find(data, given, recorded)
    try:
        found.folder.mkdir(0o700, parents=True, exist_ok=True)
        if recorded is None and not (found.folder / ID_FILE).exists():
            write_whole(found.folder / ID_FILE, f"{new_id()}\n".encode(), 0o644)  # root may be restoring
        place = Place(recorded.id if recorded else _read_id(found.folder), str(found.folder))
        place = recorded if recorded and found.problem else place
        _point(data, place, found)
    except OSError as error:
        raise CannotStart(f"Cannot write the users' files to {found.folder} ({error.strerror}).") from error
    return found, place


def own_files(data: Path, given: Path | None) -> Found:
    """For a hub on SQLite, whose data folder is the record."""
    recorded = pointer_in(data)
    require_moved(data, given, recorded)
    return settle(data, given, recorded)[0] if given or recorded else Found(data)


def _point(data: Path, place: Place, found: Found) -> None:
    if found.problem:
        return
    if found.folder == data:
        (data / POINTER).unlink(missing_ok=True)
    elif pointer_in(data) != place:
        write_whole(data / POINTER, msgspec.json.encode(place), 0o644)


def _id_in(folder: Path) -> str:
    """On a thread, and for a while only: the folder may be mounted from the very machine that has died."""
    if (stuck := _stuck.get(folder)) and stuck.is_alive():
        return ""
    found = [""]

    def look() -> None:
        with suppress(OSError):
            found.append(_read_id(folder))

    _stuck[folder] = thread = threading.Thread(target=look, daemon=True)
    thread.start()
    thread.join(LOOK_S)
    return found[-1]


def _read_id(folder: Path) -> str:
    return (folder / ID_FILE).read_text("ascii", "replace").strip()


def _contents(folder: Path) -> list[str]:
    return [name for name in USERS_FILES if any((folder / name).glob("*"))]

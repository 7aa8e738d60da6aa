"""Makes a backup. It takes no lock, so the hub may run meanwhile."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL

from gpuyard import __version__
from gpuyard.hub.backups import archive, contents
from gpuyard.hub.backups.contents import BackupError
from gpuyard.hub.backups.progress import Advance, OnProgress, counter, unwatched
from gpuyard.hub.store import copying, places
from gpuyard.hub.store.engines import is_postgres, shown
from gpuyard.hub.store.migrate import known_revisions, revision_in
from gpuyard.hub.store.vault import SECRET_KEY
from gpuyard.shared.files import sync
from gpuyard.shared.versions import is_older

SPARED_BYTES = 256 * 2**20  # for the hub's database, where the backup goes to the same disk
DRAFT = ".{}.draft-"


def make_backup(
    data: Path,
    url: URL,
    file: Path,
    *,
    with_users_files: bool = True,
    overwrite: bool = False,
    on_progress: OnProgress = unwatched,
) -> archive.Label:
    """`file` is whole, or as it was before."""
    try:
        version = _require_hub(data, url)
        _require_place(data, file, overwrite)
        if with_users_files:
            contents.require_users_files(data)
        databases = _InPostgres(url) if is_postgres(url) else _InFiles(data, url)
        names = (*contents.SMALL, *(contents.USERS_FILES if with_users_files else ()))
        files_bytes = sum(map(_size, _files(data, names)))
        # Each database is there twice for a moment: copied, and packed.
        need_bytes = 2 * databases.size_bytes() + files_bytes
        require_room(file.parent, need_bytes + SPARED_BYTES * (file.parent.stat().st_dev == data.stat().st_dev))
        with tempfile.TemporaryDirectory(prefix=DRAFT.format(file.name[:100]), dir=file.parent) as drafts:
            made_at, draft = datetime.now(UTC), Path(drafts, "backup")
            # Before the files, so that each file that a row names is there.
            copies = databases.copy_to(Path(drafts))
            if (revision := copying.revision_of(copies[0])) is None:
                raise BackupError(f"{shown(url)} is not the database of a hub that has started.")
            label = archive.Label(
                archive.FORMAT, version=version, revision=revision, made_at=made_at, has_users_files=with_users_files
            )
            advance = counter(on_progress, "Backing up", sum(map(_size, copies)) + files_bytes)
            with archive.writing(draft, label) as writer:
                for copy in copies:
                    _add(writer, copy.name, copy, advance)
                for top in (places.path_of(data, name) for name in names):
                    for path in contents.files_under(top):
                        with suppress(FileNotFoundError):  # its time was up just now
                            _add(writer, path.relative_to(top.parent).as_posix(), path, advance)
            sync(draft)
            draft.replace(file)
        sync(file.parent)
    except OSError as error:
        place = error.filename if error.filename and DRAFT.format(file.name[:100]) not in error.filename else file
        advice = "; use sudo for the service's folder" * isinstance(error, PermissionError)
        raise BackupError(f"No backup was made, as {place} cannot be used ({error.strerror}){advice}.") from error
    return label


class _InFiles:
    def __init__(self, data: Path, url: URL) -> None:
        beside = {name: URL.create("sqlite", database=str(data / name)) for name in contents.SIDE_DATABASES}
        self._urls = {contents.DATABASE: url} | {name: each for name, each in beside.items() if copying.files_of(each)}

    def size_bytes(self) -> int:
        return sum(_size(part) for each in self._urls.values() for part in copying.files_of(each))

    def copy_to(self, folder: Path) -> list[Path]:
        return [_copy(each, folder / name) for name, each in self._urls.items()]


class _InPostgres:
    """Its module needs the driver, which a hub on SQLite may lack."""

    def __init__(self, url: URL) -> None:
        self._url = url

    def size_bytes(self) -> int:
        from gpuyard.hub.backups import transfer

        with transfer.transaction(self._url, "No backup was made") as connection:
            return transfer.size_bytes(connection)

    def copy_to(self, folder: Path) -> list[Path]:
        from gpuyard.hub.backups import transfer

        with transfer.transaction(self._url, "No backup was made") as connection:
            if (revision := revision_in(connection)) is None:
                raise BackupError(f"{shown(self._url)} is not the database of a hub that has started.")
            if revision not in known_revisions():
                raise BackupError(f"{shown(self._url)} holds the data of a newer gpuyard; back it up with that one.")
            return transfer.copy_out(connection, folder)


def require_room(folder: Path, need_bytes: int) -> None:
    if (free_bytes := shutil.disk_usage(folder).free) < need_bytes:
        figures = f"{free_bytes // 2**20:,} MiB are free, and {-(-need_bytes // 2**20):,} MiB are needed"
        raise BackupError(f"The disk of {folder} is too full: {figures}.")


def _require_hub(data: Path, url: URL) -> str:
    """Answers the version of its data."""
    version = contents.version_of(data) or __version__
    if is_older(__version__, version):
        raise BackupError(f"{data} holds the data of a newer gpuyard, {version}; back it up with that one.")
    if is_postgres(url) and not (data / SECRET_KEY).exists():
        raise BackupError(f"{data} lacks the hub's secret.key, which a backup needs; give the hub's --data.")
    if not (is_postgres(url) or copying.files_of(url)):
        raise BackupError(f"{url.database} does not exist; give the hub's --data, and any --database that it has.")
    if (data / contents.UNFINISHED).exists():
        raise BackupError(f"A restore into {data} was cut short; run `gpuyard restore` again.")
    return version


def _require_place(data: Path, file: Path, overwrite: bool) -> None:
    if not file.parent.is_dir():
        raise BackupError(f"The folder {file.parent} does not exist.")
    if file.is_dir():
        raise BackupError(f"{file} is a folder; name a file, such as {file / 'gpuyard.zip'}.")
    if file.exists() and not (file.is_file() and (_size(file) == 0 or archive.begins_as_backup(file))):
        raise BackupError(f"{file} exists and is not a backup, so it is left alone; name another file.")
    tops = (places.path_of(data, name) for name in contents.SMALL + contents.USERS_FILES)
    if any(file.resolve().is_relative_to(top.resolve()) for top in tops):
        raise BackupError(f"{file} lies among what is backed up; choose another folder.")
    if _size(file) and not overwrite:
        raise BackupError(f"{file} holds a backup already, so it is left alone; name another file, or add --overwrite.")


def _copy(url: URL, copy: Path) -> Path:
    try:
        copying.copy_out(url, copy)
    except sqlite3.Error as error:
        advice = "" if os.access(url.database or "", os.R_OK | os.W_OK) else "; use sudo for the service's folder"
        raise BackupError(f"No backup was made, as {url.database} cannot be copied ({error}){advice}.") from error
    return copy


def _files(data: Path, names: tuple[str, ...]) -> Iterator[Path]:
    return (path for name in names for path in contents.files_under(places.path_of(data, name)))


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def _add(writer: archive.Writer, name: str, path: Path, advance: Advance) -> None:
    with path.open("rb") as source:
        writer.add(name, source, advance)

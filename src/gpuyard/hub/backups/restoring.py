"""Puts a backup into a data folder. What it replaces is moved aside, and never deleted."""

import errno
import os
import secrets
import shutil
import tempfile
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from sqlalchemy import URL

from gpuyard.hub.backups import archive, contents, targets
from gpuyard.hub.backups.contents import BackupError
from gpuyard.hub.backups.hindsight import Note, look_back
from gpuyard.hub.backups.losses import Losses, losses_between
from gpuyard.hub.backups.making import require_room
from gpuyard.hub.backups.progress import Advance, OnProgress, counter, unwatched
from gpuyard.hub.store import copying, remembered
from gpuyard.hub.store.engines import is_postgres, shown
from gpuyard.hub.store.folder import HubRunning, database_url, held_database
from gpuyard.hub.store.lock import Lock
from gpuyard.hub.store.places import path_of
from gpuyard.hub.store.vault import SECRET_KEY
from gpuyard.shared.files import sync, write_whole

_STAGE = ".restoring"
_ASIDE = ".replaced"  # in a folder that is mounted; a backup leaves out what begins with a dot
_OF_A_MOUNT = (_STAGE, _ASIDE, "lost+found")


class Restored(NamedTuple):
    label: archive.Label
    replaced_in: Path | None
    has_hindsight: bool
    mounted_replaced_in: list[Path]
    losses: Losses


def restore(
    data: Path, database: str | None, file: Path, *, revoke_tokens: bool = False, on_progress: OnProgress = unwatched
) -> Restored:
    url = database_url(data, database)
    try:
        with ExitStack() as stack:
            if is_postgres(url):
                targets.require_reachable(url)
            if is_hubs := (data / "hub.lock").exists():  # now, or a running hub is noticed only after a long read
                lock = stack.enter_context(held_database(data, database))
            reader = stack.enter_context(archive.checked(file, on_progress))
            if not is_hubs:
                _require_no_strangers(data, file)
            if apart := [name for name in reader.label.covers if path_of(data, name) != data / name]:
                contents.require_users_files(data)
            for name in apart:
                path_of(data, name).mkdir(0o700, exist_ok=True)
            mounts = [name for name in reader.label.covers if name in apart or _is_mounted(data / name)]
            _require_room(reader, data, mounts)
            if not is_hubs:
                lock = stack.enter_context(held_database(data, database))
            stack.callback(_hand_over, data, url)
            for folder in (data, *(path_of(data, name) for name in mounts)):
                stack.callback(shutil.rmtree, folder / _STAGE, ignore_errors=True)
            return _put_back(reader, data, url, lock, mounts, revoke_tokens, on_progress)
    except HubRunning as error:
        where, which = (shown(url), "it and its standby") if is_postgres(url) else (data, "it")
        raise BackupError(f"A hub is running on {where}; stop {which}, and then restore.") from error
    except OSError as error:
        advice = "; use sudo for the service's folder" * isinstance(error, PermissionError)
        raise BackupError(f"Nothing was restored, as {data} cannot be written ({error.strerror}){advice}.") from error


def _require_no_strangers(data: Path, file: Path) -> None:
    """A mistyped --data must not move someone's `code` or `results` aside."""
    names = {path.name for path in data.iterdir() if path.resolve() != file.resolve()} if data.is_dir() else set()
    names -= {name for name in contents.USERS_FILES if _is_mounted(data / name) and not _entries(data / name)}
    of_a_hub = {contents.DATABASE, SECRET_KEY, remembered.FILE_NAME}
    if names.isdisjoint(of_a_hub) and names - {
        contents.BACKUPS,
        *contents.OTHERS,
    }:
        raise BackupError(f"{data} is neither empty nor a hub's data folder; choose another with --data.")


def _is_mounted(folder: Path) -> bool:
    """os.path.ismount misses a bind mount. The kernel looks for two mounts before it looks for the file."""
    try:
        if folder.is_dir() and not folder.is_symlink():
            (folder / (absent := secrets.token_hex(16))).rename(folder.parent / absent)
    except OSError as error:
        return error.errno == errno.EXDEV
    return False


def _entries(mount: Path) -> list[Path]:
    return [path for path in mount.iterdir() if path.name not in _OF_A_MOUNT]


def _require_room(reader: archive.Reader, data: Path, mounts: list[str]) -> None:
    sizes = {name: reader.size_under(name) for name in mounts}
    for name, size_bytes in sizes.items():
        require_room(path_of(data, name), size_bytes)
    nearest = next(folder for folder in (data, *data.parents) if folder.exists())
    require_room(nearest, reader.size_bytes - sum(sizes.values()))


def _put_back(
    reader: archive.Reader,
    data: Path,
    url: URL,
    lock: Lock | None,
    mounts: list[str],
    revoke_tokens: bool,
    on_progress: OnProgress,
) -> Restored:
    label, stage, at = reader.label, data / _STAGE, datetime.now(UTC)
    _unpack(reader, data, mounts, counter(on_progress, "Restoring", reader.size_bytes))
    database = targets.Tables(data, lock, stage, on_progress) if lock else targets.Files(data, url, stage)
    hindsight = look_back(database.present, stage / contents.DATABASE, label.made_at, database.last_note)
    losses = losses_between(database.present, stage / contents.DATABASE)
    note = Note(
        id=secrets.token_hex(8), made_at=label.made_at, restored_at=at, revoke_tokens=revoke_tokens, hindsight=hindsight
    )
    write_whole(stage / contents.NOTE, msgspec.json.encode(note))
    names = [name for name in (*label.covers, contents.NOTE) if name not in (*database.takes, *mounts)]
    old = [data / f"{name}{end}" for name in names for end in ("", *copying.SIDE_FILES)]
    old = [*database.to_set_aside, *filter(os.path.lexists, old)]
    aside = _folder_aside(data, at) if old or any(_entries(path_of(data, name)) for name in mounts) else None
    moves = [(path, aside / path.name) for path in old if aside]
    moves += [(stage / name, data / name) for name in names if (stage / name).exists()]
    moves += [move for name in mounts for move in _moves_within(path_of(data, name), aside)]
    was_unfinished = (data / contents.UNFINISHED).exists()
    write_whole(data / contents.UNFINISHED, b"")  # no hub starts on half of each
    with ExitStack() as undo:
        undo.callback(_finish, data, unless=was_unfinished)
        for source, target in moves:
            # Between disks shutil copies and deletes, which must not happen to a folder that is mounted here.
            (os.rename if source.is_dir() else shutil.move)(source, target)
            undo.callback(shutil.move, target, source)
        try:
            database.put_in()
        except contents.CommitInDoubt:
            undo.pop_all()  # what was set aside may now be the only copy
            raise
        undo.pop_all()
    database.settle()
    for path in filter(None, (aside, data, *(path_of(data, name) for name in mounts))):
        sync(path)
    _finish(data, unless=False)
    apart = [path_of(data, name) / _ASIDE / aside.name for name in mounts if aside and (aside / name).is_symlink()]
    return Restored(label, aside, hindsight is not None, apart, losses)


def _moves_within(mount: Path, aside: Path | None) -> list[tuple[Path, Path]]:
    """A mount point cannot be renamed, and what it holds may not fit elsewhere. So that goes aside on its own disk."""
    moves = []
    if aside and (old := _entries(mount)):
        (mount / _ASIDE).mkdir(0o700, exist_ok=True)
        (kept := mount / _ASIDE / aside.name).mkdir(0o700)
        (aside / mount.name).symlink_to(os.path.relpath(kept, aside))
        moves = [(path, kept / path.name) for path in old]
    return moves + [(path, mount / path.name) for path in _entries(mount / _STAGE)]


def _finish(data: Path, *, unless: bool) -> None:
    if not unless:
        (data / contents.UNFINISHED).unlink()
        sync(data)


def _unpack(reader: archive.Reader, data: Path, mounts: list[str], advance: Advance) -> None:
    folders, files = {path_of(data, name) / _STAGE for name in ("", *mounts)}, []
    for stage in folders:
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir(0o700)
    for name in reader.names:
        top, _, rest = name.partition("/")
        stage, inner = (path_of(data, top) / _STAGE, Path(rest)) if top in mounts else (data / _STAGE, Path(name))
        for folder in (stage / each for each in reversed(inner.parents)):
            if folder not in folders:
                folder.mkdir(0o700)
                folders.add(folder)
        files.append(stage / inner)
        with open(files[-1], "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as target:
            reader.copy(name, target, advance)
    for path in (*files, *folders):
        sync(path)


def _folder_aside(data: Path, at: datetime) -> Path:
    (data / contents.REPLACED).mkdir(0o700, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{at:%Y%m%d-%H%M%S}-", dir=data / contents.REPLACED))


def _hand_over(data: Path, url: URL) -> None:
    """Root restores for a hub that runs under its own account, which owns the folder."""
    owner = data.stat()
    if os.geteuid() != 0 or owner.st_uid == 0:
        return
    tops = (*contents.SIDE_DATABASES, *contents.SMALL, *contents.USERS_FILES, *contents.REMADE)
    paths = [path_of(data, name) for name in (*tops, contents.NOTE, contents.REPLACED)]
    for top in (*paths, *copying.files_of(url), *[Path(f"{url.database}.lock")] * (not is_postgres(url))):
        with suppress(FileNotFoundError):
            os.lchown(top, owner.st_uid, owner.st_gid)
        for folder, folders, files in () if top.is_symlink() else os.walk(top):
            for name in folders + files:
                os.lchown(Path(folder, name), owner.st_uid, owner.st_gid)

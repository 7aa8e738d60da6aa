"""The database that a restore replaces: SQLite's files, or tables in PostgreSQL."""

from pathlib import Path

import msgspec
from sqlalchemy import URL

from gpuyard.hub.backups import contents
from gpuyard.hub.backups.hindsight import Note, read_note
from gpuyard.hub.backups.making import require_room
from gpuyard.hub.backups.progress import OnProgress
from gpuyard.hub.store import copying, remembered
from gpuyard.hub.store.lock import Lock
from gpuyard.hub.store.suitable import data_tables
from gpuyard.shared.files import sync

_FAILED = "Nothing was restored"


def require_reachable(url: URL) -> None:
    """And suitable, before even a lock is written."""
    from gpuyard.hub.backups import transfer  # it needs the driver, which a hub on SQLite may lack

    with transfer.transaction(url, _FAILED):
        pass


class Files:
    takes: tuple[str, ...] = (contents.DATABASE,)  # of what is unpacked; the rest is moved into the folder

    def __init__(self, data: Path, url: URL, stage: Path) -> None:
        self._url, self._stage = url, stage
        self.present = Path(url.database or "")
        self.to_set_aside = [path for path in copying.files_of(url) if path != self.present or path.stat().st_size]
        self.last_note = read_note(data / contents.NOTE) if (data / contents.NOTE).exists() else None

    def put_in(self) -> None:
        copying.put_in(self._stage / contents.DATABASE, self._url)

    def settle(self) -> None:
        sync(self.present)
        sync(self.present.parent)


class Tables:
    """What they hold is first copied out, to be read and set aside as if the hub were on SQLite."""

    takes = (contents.DATABASE, *contents.SIDE_DATABASES, contents.NOTE)

    def __init__(self, data: Path, lock: Lock, stage: Path, on_progress: OnProgress) -> None:
        from gpuyard.hub.backups import transfer

        self._data, self._lock, self._stage, self._on_progress = data, lock, stage, on_progress
        self.to_set_aside: list[Path] = []
        self.last_note: Note | None = None
        with transfer.transaction(lock.url, _FAILED) as connection:
            if tables := data_tables(connection):
                require_room(stage, transfer.size_bytes(connection))
                (stage / ".present").mkdir(0o700)
                self.to_set_aside = transfer.copy_out(connection, stage / ".present")
            if "restore_note" in tables and (note := connection.exec_driver_sql("TABLE restore_note").scalar()):
                self.last_note = msgspec.json.decode(note, type=Note)
        self._copied = transfer.tables_in(self.to_set_aside)
        # In an empty database, what the folder's hub knew on SQLite is the latest that is known.
        self.present = next(iter(self.to_set_aside), data / contents.DATABASE)

    def put_in(self) -> None:
        from gpuyard.hub.backups import transfer

        files = {name: self._stage / name for name in self.takes if (self._stage / name).exists()}
        note = files.pop(contents.NOTE).read_bytes()
        with transfer.transaction(self._lock.url, _FAILED, writes_under=self._lock) as connection:
            transfer.drop_tables(connection, self._copied)
            transfer.copy_in(connection, files, note, self._on_progress)

    def settle(self) -> None:
        remembered.remember(self._data, self._lock.url)

"""What a hub does with its data before it serves: it refuses a newer version's, and backs up an older one's."""

import logging
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool
from sqlalchemy.exc import DatabaseError, DBAPIError

from gpuyard import __version__
from gpuyard.hub.backups import contents
from gpuyard.hub.backups.making import DRAFT, make_backup
from gpuyard.hub.errors import CannotStart
from gpuyard.hub.store import remembered
from gpuyard.hub.store.copying import peek, revision_of
from gpuyard.hub.store.engines import cause_of, is_postgres, open_engine, shown
from gpuyard.hub.store.folder import writing_to
from gpuyard.hub.store.migrate import known_revisions, migrate, revision_in
from gpuyard.hub.store.store import is_disk_full
from gpuyard.hub.store.suitable import require_suitable
from gpuyard.shared.files import write_whole
from gpuyard.shared.versions import is_older

logger = logging.getLogger("gpuyard.hub")
BEFORE_UPGRADE = "before-upgrade-"
KEPT = 3


def require_openable(data: Path, url: URL) -> None:
    """It writes nothing. What cannot be read is left for the real opening to tell of."""
    try:
        version, unfinished = contents.version_of(data), (data / contents.UNFINISHED).exists()
        if unfinished:
            raise CannotStart(f"A restore into {data} was cut short; run `gpuyard restore` again.")
        if version and is_older(__version__, version):
            raise _too_new(str(data), f"a newer gpuyard, {version}")
        if is_postgres(url):
            with open_engine(url, poolclass=NullPool).connect() as connection:
                _require_fit(data, connection)
        elif revision_of(Path(url.database or "")) not in (None, *known_revisions()):
            raise _too_new(shown(url), "a newer gpuyard")
    except (OSError, sqlite3.Error, DBAPIError):
        return


def _require_fit(data: Path, connection: Connection) -> None:
    require_suitable(connection)
    where, revision = shown(connection.engine.url), revision_in(connection)
    if revision not in (None, *known_revisions()):
        raise _too_new(where, "a newer gpuyard")
    if revision is None and remembered.recall(data) is None and _has_users(data / contents.DATABASE):
        raise CannotStart(f"{data} holds a hub on SQLite, and {where} is empty; run `gpuyard move-database` first.")


def _has_users(file: Path) -> bool:
    with suppress(sqlite3.Error), peek(file) as db:
        return db.execute("SELECT 1 FROM users").fetchone() is not None
    return False


def remember_database(data: Path, url: URL) -> None:
    with writing_to(data):
        remembered.remember(data, url)


def upgrade(data: Path, engine: Engine) -> None:
    """Hold the folder's lock."""
    url = engine.url
    try:
        with writing_to(data):
            with engine.connect() as connection:
                if is_postgres(url):  # it may not have answered before
                    _require_fit(data, connection)
                version, revision = contents.version_of(data), revision_in(connection)
            if revision and (revision != known_revisions()[-1] or version not in (None, __version__)):
                _back_up(data, url, f"{version or 'unknown'}-{revision}")
            migrate(engine)
            if version != __version__:
                write_whole(data / contents.VERSION, f"{__version__}\n".encode())
    except DatabaseError as error:
        cause = "its disk is full; make room" if is_disk_full(error) else cause_of(error)
        raise CannotStart(f"Cannot open the database {shown(url)}: {cause}.") from error


def _back_up(data: Path, url: URL, of: str) -> None:
    """Named for what it holds, so that a hub which fails and is restarted each few seconds pushes out no other."""
    folder = data / contents.BACKUPS
    folder.mkdir(0o700, exist_ok=True)
    for draft in folder.glob(DRAFT.format(f"{BEFORE_UPGRADE}*") + "*"):
        shutil.rmtree(draft, ignore_errors=True)
    file = folder / f"{BEFORE_UPGRADE}from-{of}.zip"
    try:
        make_backup(data, url, file, with_users_files=False, overwrite=True)  # no migration touches those
    except contents.BackupError as error:
        raise CannotStart(f"The data is upgraded only after a backup, and that failed. {error}") from error
    logger.warning("The data is upgraded to gpuyard %s. It was backed up first, to %s.", __version__, file)
    others = sorted(set(folder.glob(f"{BEFORE_UPGRADE}*.zip")) - {file}, key=lambda each: -each.stat().st_mtime)
    for other in others[KEPT - 1 :]:
        other.unlink()


def _too_new(what: str, writer: str) -> CannotStart:
    return CannotStart(f"{what} was written by {writer}; upgrade gpuyard, or restore a backup from before the upgrade.")

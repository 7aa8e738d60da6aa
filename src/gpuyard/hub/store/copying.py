"""A database as one SQLite file. backups/transfer.py makes such files of one in PostgreSQL."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL

from gpuyard.hub.store.engines import is_postgres

SIDE_FILES = ("-wal", "-shm", "-journal")


def files_of(url: URL) -> list[Path]:
    """Those that exist, the database's own first."""
    if is_postgres(url):
        return []
    return [file for end in ("", *SIDE_FILES) if (file := Path(f"{url.database}{end}")).exists()]


def copy_out(url: URL, copy: Path) -> None:
    """As of one moment, while the hub goes on writing. Raises sqlite3.Error, also where the database is damaged."""
    copy.touch(mode=0o600)
    source = f"{Path(url.database or '').absolute().as_uri()}?mode=rw"
    with closing(sqlite3.connect(source, uri=True, timeout=30)) as live, closing(sqlite3.connect(copy)) as still:
        live.backup(still)
        if still.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")


def put_in(copy: Path, url: URL) -> None:
    """Where `files_of` finds none."""
    shutil.move(copy, url.database or "")


def peek(file: Path) -> closing[sqlite3.Connection]:
    """Reads it and changes none of its bytes. Even a reader would leave side files, unless it is told of no writer."""
    has_log, has_index = (Path(f"{file}{end}").exists() for end in ("-wal", "-shm"))
    how = f"mode=ro&readonly_shm={has_index:d}" if has_log else "mode=ro&immutable=1"
    return closing(sqlite3.connect(f"{file.absolute().as_uri()}?{how}", uri=True))


def revision_of(file: Path) -> str | None:
    """That of its last migration. Raises sqlite3.Error."""
    if not file.is_file():
        return None
    with peek(file) as db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
            return None
        return next((revision for (revision,) in db.execute("SELECT version_num FROM alembic_version")), None)

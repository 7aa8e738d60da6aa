"""Moves a hub from SQLite to PostgreSQL, in one transaction. The SQLite files are only read."""

import sqlite3
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from gpuyard.hub.backups import contents
from gpuyard.hub.backups.contents import BackupError
from gpuyard.hub.backups.progress import OnProgress, unwatched
from gpuyard.hub.backups.upgrading import require_openable
from gpuyard.hub.store import copying, remembered
from gpuyard.hub.store.engines import is_postgres, shown
from gpuyard.hub.store.folder import HubRunning, database_url, held_database, held_postgres
from gpuyard.hub.store.suitable import data_tables


class Moved(NamedTuple):
    to: str
    tables: int
    rows: int
    left: list[Path]


def move_to_postgres(data: Path, source: str | None, target: str, on_progress: OnProgress = unwatched) -> Moved:
    if remembered.recall(data) is not None:
        raise BackupError(f"The hub of {data} is on PostgreSQL already; to change its server, back it up and restore.")
    old, new = database_url(data, source), database_url(data, target)
    if is_postgres(old) or not is_postgres(new):
        raise BackupError("A hub moves from SQLite to the postgresql:// URL in --database; to go back, use a backup.")
    from gpuyard.hub.backups import transfer  # now that the driver is known to be there

    files = {contents.DATABASE: Path(shown(old))}
    require_openable(data, old)
    try:
        if copying.revision_of(files[contents.DATABASE]) is None:
            raise BackupError(f"{shown(old)} is not a hub's database; give the hub's --data, or --from.")
        with ExitStack() as stack:
            stack.enter_context(held_database(data, source))
            files |= {name: data / name for name in contents.SIDE_DATABASES if (data / name).exists()}
            note = (data / contents.NOTE).read_bytes() if (data / contents.NOTE).exists() else None
            with transfer.transaction(new, "Nothing was moved"):
                pass  # an unsuitable one is refused before even a lock is written
            lock = stack.enter_context(held_postgres(data, new))
            with transfer.transaction(new, "Nothing was moved", writes_under=lock) as connection:
                if not data_tables(connection):
                    tallies = transfer.copy_in(connection, files, note, on_progress)
                # The same rows are there where a move was cut short just after its commit.
                elif not (tallies := transfer.tallies_if_same(connection, files) or {}):
                    raise BackupError(f"{shown(new)} holds a hub's data already; give an empty database.")
            remembered.remember(data, new)
    except HubRunning as error:
        raise BackupError(f"A hub is running on {data} or on {shown(new)}; stop it, and then move.") from error
    except sqlite3.Error as error:
        raise BackupError(f"Nothing was moved, as {shown(old)} cannot be read ({error}).") from error
    except OSError as error:
        raise BackupError(f"The hub was not moved, as {data} cannot be used ({error.strerror}).") from error
    return Moved(shown(new), len(tallies), sum(tally.rows for tally in tallies.values()), list(files.values()))

"""What a restore takes from a folder that its admin may not expect."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from gpuyard.hub.backups.hindsight import is_same_hub
from gpuyard.hub.store.copying import peek

_SERVERS = "SELECT count(*) FROM servers WHERE deleted_at IS NULL"
_SCHEDULE = """SELECT 1 FROM settings WHERE section = 'backups' AND json_extract("values", '$.every_hours')"""


class Losses(NamedTuple):
    servers_of_another_hub: int = 0
    usernames: tuple[str, ...] = ()  # of the same hub's accounts
    schedule: bool = False


def losses_between(replaced: Path, restored: Path) -> Losses:
    """None are known where `replaced` cannot be read."""
    try:
        with peek(replaced) as db, peek(restored) as old:
            schedule = bool(db.execute(_SCHEDULE).fetchone() and not old.execute(_SCHEDULE).fetchone())
            if not is_same_hub(db, old):
                return Losses(servers_of_another_hub=db.execute(_SERVERS).fetchone()[0], schedule=schedule)
            return Losses(usernames=tuple(sorted(_usernames(db) - _usernames(old))), schedule=schedule)
    except sqlite3.Error:
        return Losses()


def _usernames(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT username FROM users")}

"""What the database that a restore replaces knew, and the hub must not forget, though all else goes back in time."""

import sqlite3
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from gpuyard.hub.backups.contents import BackupError
from gpuyard.hub.store.copying import peek

_ENDED = "SELECT id, state, attempt, exit_code FROM tasks WHERE ended_at >= ?"
_SERVERS = "SELECT id, name, credential_digest, machine_id FROM servers WHERE deleted_at IS NULL"


class EndedTask(NamedTuple):
    id: str
    state: Literal["succeeded", "failed", "cancelled"]
    attempt: int
    exit_code: int | None


class JoinedServer(NamedTuple):
    id: str
    name: str
    credential_digest: str | None
    machine_id: str | None


class Hindsight(Struct, kw_only=True):
    token_ids: set[str]
    ssh_key_ids: set[str]
    disabled_user_ids: set[str]
    uids: set[int]
    servers: list[JoinedServer]
    deleted_server_ids: set[str]
    ended_tasks: list[EndedTask]


class Note(Struct, kw_only=True):
    """A restore leaves it for the hub, since the tables that it has put back may be an older version's."""

    id: str
    made_at: datetime
    restored_at: datetime
    revoke_tokens: bool
    hindsight: Hindsight | None


def read_note(file: Path) -> Note:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Note)
    except msgspec.DecodeError as error:
        raise BackupError(f"{file} is damaged; delete it, and run `gpuyard restore` again.") from error


def look_back(replaced: Path, restored: Path, made_at: datetime) -> Hindsight | None:
    """None unless `replaced` can be read, and is the same hub's, later on."""
    try:
        with peek(replaced) as db, peek(restored) as old:
            (first_user_id,) = old.execute("SELECT id FROM users ORDER BY created_at LIMIT 1").fetchone() or [None]
            if not db.execute("SELECT 1 FROM users WHERE id = ?", [first_user_id]).fetchone():
                return None
            if _last_entry_at(db) < _last_entry_at(old):
                return None
            found = {
                "token_ids": _column(db, "SELECT id FROM tokens"),
                "ssh_key_ids": _column(db, "SELECT id FROM ssh_keys"),
                "disabled_user_ids": _column(db, "SELECT id FROM users WHERE disabled"),
                "uids": _column(db, "SELECT uid FROM users UNION SELECT first_free_uid - 1 FROM restores"),
                "servers": db.execute(_SERVERS).fetchall(),
                "deleted_server_ids": _column(db, "SELECT id FROM servers WHERE deleted_at IS NOT NULL"),
                "ended_tasks": db.execute(_ENDED, [f"{made_at.astimezone(UTC):%Y-%m-%d}"]).fetchall(),
            }
        return msgspec.convert(found, Hindsight)
    except (sqlite3.Error, msgspec.ValidationError):
        return None


def _column(db: sqlite3.Connection, query: str) -> list[object]:
    return [value for (value,) in db.execute(query)]


def _last_entry_at(db: sqlite3.Connection) -> str:
    return str(next(iter(_column(db, "SELECT at FROM log ORDER BY id DESC LIMIT 1")), ""))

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
_WITH_AGENTS = "servers WHERE credential_digest IS NOT NULL"  # a pool finds its own nodes
_SERVERS = f"SELECT id, name, credential_digest, machine_id FROM {_WITH_AGENTS} AND deleted_at IS NULL"
_DELETED_SERVERS = f"SELECT id FROM {_WITH_AGENTS} AND deleted_at IS NOT NULL"
_SET_ASIDE = "SELECT set_aside FROM restores WHERE set_aside IS NOT NULL"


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


Span = tuple[datetime, datetime]


class SetAside(Struct, kw_only=True):
    """What a restore took out of the hub, which a newer backup can bring back. Else it would pass for revoked."""

    token_ids: set[str] = set()
    ssh_key_ids: set[str] = set()
    disabled_user_ids: set[str] = set()
    deleted_server_ids: set[str] = set()
    ended_tasks: list[EndedTask] = []
    # After a restore into an empty folder, nothing is known of those that were made in this time.
    unseen_tokens: Span | None = None
    unseen_ssh_keys: Span | None = None


class Hindsight(SetAside, kw_only=True):
    uids: set[int]
    servers: list[JoinedServer]
    last_entry_at: str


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


def look_back(replaced: Path, restored: Path, made_at: datetime, last: Note | None) -> Hindsight | None:
    """None unless `replaced` can be read, and is the same hub's, later on.

    `last` is of the restore that put `replaced` there, if no hub has started since. It saw more.
    """
    try:
        with peek(replaced) as db, peek(restored) as old:
            if not is_same_hub(db, old):
                return None
            hindsight = last.hindsight if last else _read(db, made_at)
            return hindsight if hindsight and hindsight.last_entry_at >= _last_entry_at(old) else None
    except (sqlite3.Error, msgspec.DecodeError):
        return None


def is_same_hub(replaced: sqlite3.Connection, restored: sqlite3.Connection) -> bool:
    (first_user_id,) = restored.execute("SELECT id FROM users ORDER BY created_at LIMIT 1").fetchone() or [None]
    return replaced.execute("SELECT 1 FROM users WHERE id = ?", [first_user_id]).fetchone() is not None


def _read(db: sqlite3.Connection, made_at: datetime) -> Hindsight:
    aside = msgspec.json.decode(str(next(iter(_column(db, _SET_ASIDE)), "{}")), type=SetAside)
    found = {
        "token_ids": [*aside.token_ids, *_column(db, "SELECT id FROM tokens")],
        "ssh_key_ids": [*aside.ssh_key_ids, *_column(db, "SELECT id FROM ssh_keys")],
        "disabled_user_ids": [*aside.disabled_user_ids, *_column(db, "SELECT id FROM users WHERE disabled")],
        "deleted_server_ids": [*aside.deleted_server_ids, *_column(db, _DELETED_SERVERS)],
        "ended_tasks": [*aside.ended_tasks, *db.execute(_ENDED, [f"{made_at.astimezone(UTC):%Y-%m-%d}"])],
        "unseen_tokens": aside.unseen_tokens,
        "unseen_ssh_keys": aside.unseen_ssh_keys,
        "uids": _column(db, "SELECT uid FROM users UNION SELECT first_free_uid - 1 FROM restores"),
        "servers": db.execute(_SERVERS).fetchall(),
        "last_entry_at": _last_entry_at(db),
    }
    return msgspec.convert(found, Hindsight)


def _column(db: sqlite3.Connection, query: str) -> list[object]:
    return [value for (value,) in db.execute(query)]


def _last_entry_at(db: sqlite3.Connection) -> str:
    return str(next(iter(_column(db, "SELECT at FROM log ORDER BY id DESC LIMIT 1")), ""))

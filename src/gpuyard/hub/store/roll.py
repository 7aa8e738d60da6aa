"""What the hubs on one PostgreSQL database know of each other.

Hubs of any version read these tables, and before any migration. So they are none of Alembic's, and never change:
what is new goes into their JSON.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, text

FORGOTTEN_AFTER = timedelta(days=1)
MAX_HUBS = 16

# One line of statements is one transaction.
MAKE_TABLES = """
SELECT pg_advisory_xact_lock(1735423356, 0);
CREATE TABLE IF NOT EXISTS hubs_term (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    term bigint NOT NULL DEFAULT 0,
    holder text,
    since timestamptz,
    grips bigint NOT NULL DEFAULT 0,
    commits bigint NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS hubs_known (
    id text PRIMARY KEY, about text NOT NULL, seen_at timestamptz NOT NULL, sealed_key text
);
CREATE TABLE IF NOT EXISTS hubs_legacy (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row), facts text NOT NULL
);
INSERT INTO hubs_term DEFAULT VALUES ON CONFLICT DO NOTHING
"""


class About(msgspec.Struct, frozen=True, kw_only=True):
    """What a hub says of itself."""

    name: str
    url: str
    version: str
    started_at: datetime
    problem: str | None = None
    public_key: str | None = None  # while it asks for secret.key
    has_stopped: bool = False
    is_paired: bool = False  # it is a standby or has one, so it is missed. A lone hub can come back under another id

    @property
    def whereabouts(self) -> str:
        """Behind a proxy, all hubs have one address."""
        return f"{self.url} on {self.name}"


class Known(NamedTuple):
    id: str
    about: About
    seen_at: datetime
    silent_for: timedelta  # by the database's clock
    sealed_key: str | None


class Place(msgspec.Struct, frozen=True):
    """Of the users' files."""

    id: str
    path: str


class Legacy(msgspec.Struct, frozen=True, kw_only=True):
    """What the active hub leaves for the next one."""

    left_by: str | None  # None: a restore or a move
    version: str | None
    sealed_files: str  # with secret.key
    place: Place


def check_in(connection: Connection, hub_id: str, about: About) -> str | None:
    """Answers the key that was sealed for it, if it asks for one."""
    upsert = """
        INSERT INTO hubs_known AS known VALUES (:id, :about, now(), NULL) ON CONFLICT (id) DO UPDATE
        SET about = :about, seen_at = now(), sealed_key = CASE WHEN known.about = :about THEN known.sealed_key END
        RETURNING sealed_key
    """
    sealed: str | None = connection.scalar(text(upsert), {"id": hub_id, "about": _json(about)})
    return sealed


def known_hubs(connection: Connection) -> list[Known]:
    query = """
        SELECT id, about, seen_at, now() - seen_at, sealed_key FROM hubs_known
        WHERE seen_at > now() - :age ORDER BY seen_at DESC LIMIT :most
    """
    rows = connection.execute(text(query), {"age": FORGOTTEN_AFTER, "most": MAX_HUBS})
    return [Known(id_, msgspec.json.decode(about, type=About), *rest) for id_, about, *rest in rows]


def forget_old_hubs(connection: Connection) -> None:
    connection.execute(text("DELETE FROM hubs_known WHERE seen_at < now() - :age"), {"age": FORGOTTEN_AFTER})


def give_key(connection: Connection, hub: Known, sealed_key: str) -> bool:
    """False if it has started anew meanwhile, with another key."""
    update = "UPDATE hubs_known SET sealed_key = :key WHERE id = :id AND strpos(about, :public_key) > 0"
    values = {"key": sealed_key, "id": hub.id, "public_key": hub.about.public_key}
    return connection.execute(text(update), values).rowcount > 0


def read_legacy(connection: Connection) -> Legacy | None:
    facts = connection.scalar(text("SELECT facts FROM hubs_legacy"))
    return msgspec.json.decode(facts, type=Legacy) if facts else None


def leave_legacy(connection: Connection, legacy: Legacy) -> None:
    connection.execute(text("DELETE FROM hubs_legacy"))
    connection.execute(text("INSERT INTO hubs_legacy (facts) VALUES (:facts)"), {"facts": _json(legacy)})


def _json(value: msgspec.Struct) -> str:
    return msgspec.json.encode(value).decode()

"""The active hub and its standbys."""

from datetime import datetime

from gpuyard.client.connection import Record


class Hub(Record, frozen=True, kw_only=True):
    id: str
    name: str  # of its machine
    url: str
    role: str  # active, standby or gone
    version: str
    started_at: datetime
    last_seen_at: datetime
    active_since: datetime | None = None
    problem: str | None = None  # why it could not take over


class Hubs(Record, frozen=True, kw_only=True):
    items: tuple[Hub, ...]
    database: str  # sqlite or postgresql
    database_address: str  # with no password

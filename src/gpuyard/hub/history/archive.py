"""The roll-ups on disk, apart from the ledger, so that they never hold up its writer or bloat its file."""

from collections.abc import Mapping
from typing import NamedTuple

from gpuyard.hub.errors import Conflict
from gpuyard.hub.history.rollups import merged
from gpuyard.hub.history.samples import FLEET
from gpuyard.hub.store.beside import AMONG, Beside, Transaction
from gpuyard.hub.turns import in_turns

FILE_NAME = "history.db"
DAY_S = 86_400


class Tier(NamedTuple):
    table: str
    step_s: int
    kept_s: int


MINUTES = Tier("minutes", 60, 2 * DAY_S)
HOURS = Tier("hours", 3600, 100 * DAY_S)
DAYS = Tier("days", DAY_S, 3 * 366 * DAY_S)
TIERS = (MINUTES, HOURS, DAYS)


class HistoryUnavailable(Conflict):
    def __init__(self, what: str, why: str) -> None:
        super().__init__("history-unavailable", f"The hub cannot use its {what}: {why}.")


class Archive(Beside):
    FILE_NAME, FORMAT_VERSION, UNAVAILABLE = FILE_NAME, 1, HistoryUnavailable
    TABLES = tuple(
        statement
        for table, _, _ in TIERS
        for statement in (
            # With time first, a minute's rows lie together, and writing them touches few pages.
            f"CREATE TABLE IF NOT EXISTS {table} "
            "(at_s INTEGER, server TEXT, rollup BLOB NOT NULL, PRIMARY KEY (at_s, server)) WITHOUT ROWID",
            f"CREATE INDEX IF NOT EXISTS {table}_recorded ON {table} (at_s) WHERE server = '{FLEET}'",
        )
    )

    def add(self, at_s: int, rollups: Mapping[str, bytes], tiers: tuple[Tier, ...] = TIERS) -> None:
        """Count a minute towards its hour and its day as well. All three change or none does."""
        with self.transaction(writes=True) as db:
            if _is_past(db, tiers[0], at_s):
                return
            for tier in tiers:
                _merge(db, tier, at_s - at_s % tier.step_s, rollups)
                self._trim(db, tier)

    def read(self, tier: Tier, server_id: str, times_s: range) -> dict[int, bytes]:
        # A range of times would pass over every other server's rows, so each time is looked up.
        query = f"SELECT at_s, rollup FROM @{tier.table} WHERE at_s {AMONG} AND server = ? ORDER BY at_s"
        with self.transaction() as db:
            return dict(db.run(query, db.listed(times_s), server_id))

    def _trim(self, db: Transaction, tier: Tier) -> None:
        """By count and not by age, or a clock that leapt a year ahead would wipe a year."""
        hint = "" if self.postgres else f"INDEXED BY {tier.table}_recorded"
        query = f"SELECT at_s FROM @{tier.table} {hint} WHERE server = '{FLEET}' ORDER BY at_s DESC LIMIT 1 OFFSET ?"
        for (oldest_s,) in list(db.run(query, tier.kept_s // tier.step_s)):
            db.run(f"DELETE FROM @{tier.table} WHERE at_s < ?", oldest_s)


def _is_past(db: Transaction, tier: Tier, at_s: int) -> bool:
    """After the clock was set back, periods come round again. What is stored of them stays."""
    query = f"SELECT at_s FROM @{tier.table} WHERE server = '{FLEET}' AND at_s >= ? ORDER BY at_s LIMIT 2"
    found = [then_s for (then_s,) in db.run(query, at_s)]
    return len(found) == 2 and found[0] == at_s


def _merge(db: Transaction, tier: Tier, at_s: int, rollups: Mapping[str, bytes]) -> None:
    stored = dict(db.run(f"SELECT server, rollup FROM @{tier.table} WHERE at_s = ?", at_s))
    db.run_for_each(
        f"INSERT INTO @{tier.table} VALUES (?, ?, ?) ON CONFLICT (at_s, server) DO UPDATE SET rollup = excluded.rollup",
        [(at_s, id, merged(stored[id], new) if id in stored else new) for id, new in in_turns(sorted(rollups.items()))],
    )

"""The usage roll-ups on disk, in a file apart from the ledger's. They name users, projects and servers, never work."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from operator import add
from pathlib import Path
from typing import NamedTuple

from gpuyard.hub.errors import Conflict
from gpuyard.hub.reports.periods import DAY_S, periods_in
from gpuyard.hub.reports.tally import FIGURES, Account, Tally, new_tally

FILE_NAME = "usage.db"
FORMAT_VERSION = 1
_EVERY_SERVER = 0  # its rows sum those of the servers, so that most reports read few
_EVERY_SERVER_BY_MODEL = -1  # the same, over all accounts too, for the charts
_PER_UNIT = 1000  # figures are whole thousandths, which SQLite stores in half the room
_ACCOUNT = ", ".join(Account._fields)
_ADD = (
    f"INSERT INTO {{}} VALUES (?, ?, ?, {', '.join('?' * len(FIGURES))}) "
    f"ON CONFLICT DO UPDATE SET {', '.join(f'{name} = {name} + excluded.{name}' for name in FIGURES)}"
)
_SUMS = ", ".join(f"total({name}) / {_PER_UNIT}" for name in FIGURES)


class UsageUnavailable(Conflict):
    def __init__(self, why: str) -> None:
        super().__init__("usage-unavailable", f"The hub cannot use its {FILE_NAME}: {why}.")


class Scope(NamedTuple):
    """None lets all through."""

    accounts: Collection[int] | None = None
    server_id: str | None = None


class Sum(NamedTuple):
    """Unless they are summed by account, `account` holds only the model."""

    server_id: str | None
    account: Account
    figures: Sequence[float]


class Book:
    """Each use opens the file anew, so an admin can move a damaged one away while the hub runs."""

    def __init__(self, folder: Path) -> None:
        self.file = folder / FILE_NAME

    def add(self, period_s: int, tallies: Mapping[str, Tally], until_s: float, times: float = 1) -> None:
        """Count the servers' tallies towards a period, and towards its day in UTC."""
        together = _summed(each for tally in tallies.values() for each in tally.items())
        by_model = _summed((Account(account.model), figures) for account, figures in together.items())
        with self.opened() as pages, pages.db as db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("INSERT OR IGNORE INTO servers (id) VALUES (?)", [(id,) for id in tallies])
            db.executemany(f"INSERT OR IGNORE INTO accounts ({_ACCOUNT}) VALUES (?, ?, ?, ?)", together | by_model)
            servers = dict(db.execute("SELECT id, number FROM servers"))
            accounts = {account: number for number, account in pages.accounts().items()}
            numbered = {servers[id]: own for id, own in tallies.items()}
            numbered |= {_EVERY_SERVER: together, _EVERY_SERVER_BY_MODEL: by_model}
            scale = times * _PER_UNIT
            rows = sorted(
                (server, accounts[account], *[round(figure * scale) for figure in figures])
                for server, tally in numbered.items()
                for account, figures in tally.items()
            )
            for table, at_s in (("periods", period_s), ("days", period_s - period_s % DAY_S)):
                db.executemany(_ADD.format(table), ((at_s, *row) for row in rows))
            db.execute("INSERT OR REPLACE INTO counted VALUES (1, ?)", (until_s,))

    def counted_until_s(self) -> float | None:
        if not self.file.exists():
            return None
        with self.opened() as pages:
            return next((until_s for (until_s,) in pages.db.execute("SELECT until_s FROM counted")), None)

    def forget_before(self, day_s: int) -> None:
        with self.opened() as pages, pages.db as db:
            db.execute("BEGIN IMMEDIATE")
            for table in ("periods", "days"):
                db.execute(f"DELETE FROM {table} WHERE at_s < ?", (day_s,))

    @contextmanager
    def opened(self) -> Iterator["Pages"]:
        try:
            if not self.file.exists():
                self.file.touch(mode=0o600)  # SQLite would let everyone read it
            with closing(sqlite3.connect(self.file, isolation_level=None, timeout=30)) as db:
                (version,) = db.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise UsageUnavailable("a newer gpuyard wrote it; upgrade the hub, or move the file away")
                if version == 0:
                    _create(db)
                yield Pages(db)
        except (sqlite3.OperationalError, OSError) as error:
            raise UsageUnavailable(error.strerror or "" if isinstance(error, OSError) else str(error)) from error
        except sqlite3.DatabaseError as error:
            raise UsageUnavailable("it is damaged; move it away, and the hub begins a new one") from error


class Pages:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def accounts(self) -> dict[int, Account]:
        rows = self.db.execute(f"SELECT number, {_ACCOUNT} FROM accounts")
        return {number: Account(*fields) for number, *fields in rows}

    def sums(self, since_s: int, until_s: int, scope: Scope, by: str) -> list[Sum]:
        """`by` is account, server or model. Whole days in UTC come from `days`, and their edges from `periods`."""
        days = range(since_s + -since_s % DAY_S, until_s - DAY_S + 1, DAY_S)
        edges = [(since_s, days[0]), (days[-1] + DAY_S, until_s)] if days else [(since_s, until_s)]
        periods = [start_s for edge in edges for start_s, _ in periods_in(*edge)]
        if scope.server_id:
            where = "server = (SELECT number FROM servers WHERE id = :server)"
        elif by == "server":
            where = f"server > {_EVERY_SERVER}"
        else:
            where = f"server = {_EVERY_SERVER_BY_MODEL if by == 'model' and scope.accounts is None else _EVERY_SERVER}"
        if scope.accounts is not None:
            where += " AND +account IN (SELECT value FROM json_each(:accounts))"
        rows = " UNION ALL ".join(
            f"SELECT * FROM {table} WHERE at_s IN (SELECT value FROM json_each(:{table})) AND {where}"
            for table in ("days", "periods")
        )
        server = "(SELECT id FROM servers WHERE number = server)" if by == "server" else "NULL"
        account = _ACCOUNT if by == "account" else "model, '', '', ''"
        group = {"account": "account", "server": "server, model", "model": "model"}[by]
        lists = {"days": list(days), "periods": periods, "accounts": list(scope.accounts or ())}
        found = self.db.execute(
            f"SELECT {server}, {account}, {_SUMS} FROM ({rows}) JOIN accounts ON number = account GROUP BY {group}",
            {name: json.dumps(values) for name, values in lists.items()} | {"server": scope.server_id},
        )
        return [Sum(row[0], Account(*row[1:5]), row[5:]) for row in found]


def _summed(parts: Iterable[tuple[Account, list[float]]]) -> Tally:
    tally = new_tally()
    for account, figures in parts:
        tally[account] = [*map(add, tally[account], figures)]
    return tally


def _create(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA journal_mode=WAL")
    db.execute("BEGIN IMMEDIATE")
    db.execute("CREATE TABLE IF NOT EXISTS counted (one INTEGER PRIMARY KEY, until_s REAL)")
    db.execute("CREATE TABLE IF NOT EXISTS servers (number INTEGER PRIMARY KEY, id TEXT UNIQUE)")
    db.execute(f"CREATE TABLE IF NOT EXISTS accounts (number INTEGER PRIMARY KEY, {_ACCOUNT}, UNIQUE ({_ACCOUNT}))")
    for table in ("periods", "days"):  # with time first, a period's rows lie together
        db.execute(
            f"CREATE TABLE IF NOT EXISTS {table} (at_s INTEGER, server INTEGER, account INTEGER, "
            f"{', '.join(FIGURES)}, PRIMARY KEY (at_s, server, account)) WITHOUT ROWID"
        )
    db.execute(f"PRAGMA user_version={FORMAT_VERSION}")
    db.execute("COMMIT")

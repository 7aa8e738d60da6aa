"""The usage roll-ups on disk, apart from the ledger. They name users, projects and servers, never work."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import add
from typing import NamedTuple

from gpuyard.hub.errors import Conflict
from gpuyard.hub.store.beside import AMONG, Beside, Transaction
from gpuyard.hub.usage.periods import DAY_S, periods_in
from gpuyard.hub.usage.tally import FIGURES, Account, Tally, new_tally

FILE_NAME = "usage.db"
_EVERY_SERVER = 0  # its rows sum those of the servers, so that most reports read few
_EVERY_SERVER_BY_MODEL = -1  # the same, over all accounts too, for the charts
_PER_UNIT = 1000  # figures are whole thousandths, which SQLite stores in half the room
_SPANS = ("days", "periods")  # the tables of figures
_ACCOUNT = ", ".join(Account._fields)
_ADD = (
    f"INSERT INTO @{{}} AS kept VALUES (?, ?, ?, {', '.join('?' * len(FIGURES))}) ON CONFLICT (at_s, server, account) "
    f"DO UPDATE SET {', '.join(f'{name} = kept.{name} + excluded.{name}' for name in FIGURES)}"
)
_COUNTED = "INSERT INTO @counted VALUES (1, ?) ON CONFLICT (one) DO UPDATE SET until_s = excluded.until_s"
_SUMS = ", ".join(f"sum(CAST({name} AS DOUBLE PRECISION)) / {_PER_UNIT}" for name in FIGURES)


class UsageUnavailable(Conflict):
    def __init__(self, what: str, why: str) -> None:
        super().__init__("usage-unavailable", f"The hub cannot use its {what}: {why}.")


class Scope(NamedTuple):
    """None lets all through."""

    accounts: Collection[int] | None = None
    server_id: str | None = None


class Sum(NamedTuple):
    """Unless they are summed by account, `account` holds only the model."""

    server_id: str | None
    account: Account
    figures: Sequence[float]


class Book(Beside):
    FILE_NAME, FORMAT_VERSION, UNAVAILABLE = FILE_NAME, 1, UsageUnavailable
    TABLES = (
        "CREATE TABLE IF NOT EXISTS counted (one INTEGER PRIMARY KEY, until_s REAL)",
        "CREATE TABLE IF NOT EXISTS servers (number INTEGER PRIMARY KEY, id TEXT UNIQUE)",
        f"CREATE TABLE IF NOT EXISTS accounts (number INTEGER PRIMARY KEY, {_ACCOUNT}, UNIQUE ({_ACCOUNT}))",
        *(
            f"CREATE TABLE IF NOT EXISTS {table} (at_s INTEGER, server INTEGER, account INTEGER, "
            f"{', '.join(FIGURES)}, PRIMARY KEY (at_s, server, account)) WITHOUT ROWID"
            for table in _SPANS  # with time first, a period's rows lie together
        ),
    )

    def add(self, period_s: int, tallies: Mapping[str, Tally], until_s: float, times: float = 1) -> None:
        """Count the servers' tallies towards a period, and towards its day in UTC."""
        together = _summed(each for tally in tallies.values() for each in tally.items())
        by_model = _summed((Account(account.model), figures) for account, figures in together.items())
        with self.transaction(writes=True) as db:
            servers = _numbers(db, "servers", "id", [(id,) for id in tallies])
            accounts = _numbers(db, "accounts", _ACCOUNT, together | by_model)
            numbered = {servers[id,]: own for id, own in tallies.items()}
            numbered |= {_EVERY_SERVER: together, _EVERY_SERVER_BY_MODEL: by_model}
            scale = times * _PER_UNIT
            rows = sorted(
                (server, accounts[account], *[round(figure * scale) for figure in figures])
                for server, tally in numbered.items()
                for account, figures in tally.items()
            )
            for table, at_s in (("periods", period_s), ("days", period_s - period_s % DAY_S)):
                db.run_for_each(_ADD.format(table), ((at_s, *row) for row in rows))
            db.run(_COUNTED, until_s)

    def counted_until_s(self) -> float | None:
        if not (self.postgres or self.file.exists()):
            return None
        with self.transaction() as db:
            return next((until_s for (until_s,) in db.run("SELECT until_s FROM @counted")), None)

    def forget_before(self, day_s: int) -> None:
        with self.transaction(writes=True) as db:
            for table in _SPANS:
                db.run(f"DELETE FROM @{table} WHERE at_s < ?", day_s)

    @contextmanager
    def opened(self) -> Iterator["Pages"]:
        with self.transaction() as db:
            yield Pages(db)


class Pages:
    def __init__(self, db: Transaction) -> None:
        self._db = db

    def accounts(self) -> dict[int, Account]:
        rows = self._db.run(f"SELECT number, {_ACCOUNT} FROM @accounts")
        return {number: Account(*fields) for number, *fields in rows}

    def sums(self, since_s: int, until_s: int, scope: Scope, by: str) -> list[Sum]:
        """`by` is account, server or model. Whole days in UTC come from `days`, and their edges from `periods`."""
        days = range(since_s + -since_s % DAY_S, until_s - DAY_S + 1, DAY_S)
        edges = [(since_s, days[0]), (days[-1] + DAY_S, until_s)] if days else [(since_s, until_s)]
        periods = [start_s for edge in edges for start_s, _ in periods_in(*edge)]
        db, narrowed = self._db, list[object]()
        if scope.server_id:
            where = "server = (SELECT number FROM @servers WHERE id = ?)"
            narrowed.append(scope.server_id)
        elif by == "server":
            where = f"server > {_EVERY_SERVER}"
        else:
            where = f"server = {_EVERY_SERVER_BY_MODEL if by == 'model' and scope.accounts is None else _EVERY_SERVER}"
        if scope.accounts is not None:
            where += f" AND +account {AMONG}"
            narrowed.append(db.listed(scope.accounts))
        rows = " UNION ALL ".join(f"SELECT * FROM @{name} WHERE at_s {AMONG} AND {where}" for name in _SPANS)
        server = "(SELECT id FROM @servers WHERE number = server)" if by == "server" else "NULL"
        account = _ACCOUNT if by == "account" else "model, '', '', ''"
        group = {"account": "account, number", "server": "server, model", "model": "model"}[by]
        summed = f"SELECT {server}, {account}, {_SUMS} FROM ({rows}) AS spent JOIN @accounts ON number = account"
        values = (db.listed(days), *narrowed, db.listed(periods), *narrowed)
        found = db.run(f"{summed} GROUP BY {group} ORDER BY {group}", *values)
        return [Sum(row[0], Account(*row[1:5]), row[5:]) for row in found]


def _numbers(db: Transaction, table: str, columns: str, keys: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], int]:
    """Of all its rows. Those of `keys` that it lacks are added."""
    numbers = {tuple(key): number for number, *key in db.run(f"SELECT number, {columns} FROM @{table}")}
    for key in keys:
        if key not in numbers:
            add = f"INSERT INTO @{table} ({columns}) VALUES ({', '.join('?' * len(key))}) RETURNING number"
            ((numbers[key],),) = db.run(add, *key)
    return numbers


def _summed(parts: Iterable[tuple[Account, list[float]]]) -> Tally:
    tally = new_tally()
    for account, figures in parts:
        tally[account] = [*map(add, tally[account], figures)]
    return tally

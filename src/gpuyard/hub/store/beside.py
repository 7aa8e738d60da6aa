"""Tables beside the ledger's: in an SQLite file of their own, or in PostgreSQL, where a standby finds them too.

Their statements are plain SQL that both understand, since these tables take thousands of rows at a time.
"""

import json
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from gpuyard.hub.errors import DatabaseAway
from gpuyard.hub.store.engines import cause_of, is_postgres

AMONG = "IN (SELECT value FROM json_each(?))"  # whole numbers; its parameter is made by `listed`


class Transaction:
    """In a statement, `@` begins the name of a table, and `?` is a parameter."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def run(self, statement: str, *values: object) -> Iterable[Any]:
        return self._db.execute(statement.replace("@", ""), values)

    def run_for_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._db.executemany(statement.replace("@", ""), rows)

    def listed(self, numbers: Collection[int]) -> object:
        return json.dumps(list(numbers))


class _PostgresTransaction(Transaction):
    def __init__(self, connection: Connection, prefix: str) -> None:
        self._connection, self._prefix = connection, prefix

    def run(self, statement: str, *values: object) -> Iterable[Any]:
        result = self._connection.exec_driver_sql(self._spelt(statement), values)
        return result.all() if result.returns_rows else ()

    def run_for_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        if each := [tuple(row) for row in rows]:
            self._connection.exec_driver_sql(self._spelt(statement), each)

    def listed(self, numbers: Collection[int]) -> object:
        return "{" + ",".join(map(str, numbers)) + "}"

    def _spelt(self, statement: str) -> str:
        named = re.sub(r"@(?=\w)", self._prefix, statement)
        return named.replace(AMONG, "= ANY(?::bigint[])").replace("?", "%s")


def prefix_for(file_name: str) -> str:
    """Of its tables' names in PostgreSQL."""
    return f"{file_name.removesuffix('.db')}_"


@contextmanager
def in_postgres(
    engine: Engine, prefix: str, unavailable: Callable[[str], Exception], *, writes: bool = False
) -> Iterator[Transaction]:
    """`engine` is the store's, whose writes fail once this hub has lost the lock."""
    try:
        with engine.execution_options(writes=writes).connect() as connection:
            yield _PostgresTransaction(connection, prefix)
            with suppress(DatabaseAway):  # it may be committed, and to try again would then count a minute twice
                connection.commit()
    except (DBAPIError, DatabaseAway) as error:
        raise unavailable(cause_of(error)) from error


class Beside:
    """Each use opens the file anew, so an admin can move a damaged one away while the hub runs."""

    FILE_NAME: str
    FORMAT_VERSION: int
    UNAVAILABLE: Callable[[str, str], Exception]  # of what, and why
    TABLES: Sequence[str]  # of the file; the migrations make PostgreSQL's

    def __init__(self, folder: Path, engine: Engine | None = None) -> None:
        self.file = folder / self.FILE_NAME
        self.postgres = engine if engine and is_postgres(engine.url) else None

    @contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[Transaction]:
        if self.postgres:
            with in_postgres(self.postgres, prefix_for(self.FILE_NAME), self._failure, writes=writes) as db:
                yield db
            return
        try:
            with closing(self._connect()) as file, file:
                self._prepare(file)
                file.execute("BEGIN IMMEDIATE" if writes else "BEGIN")  # so that its reads see one state
                yield Transaction(file)
        except (sqlite3.OperationalError, OSError) as error:
            raise self._failure(error.strerror or "" if isinstance(error, OSError) else str(error)) from error
        except sqlite3.DatabaseError as error:
            raise self._failure("it is damaged; move it away, and the hub begins a new one") from error

    def _failure(self, why: str) -> Exception:
        return self.UNAVAILABLE(f"{prefix_for(self.FILE_NAME)}* tables" if self.postgres else self.FILE_NAME, why)

    def _connect(self) -> sqlite3.Connection:
        if not self.file.exists():
            self.file.touch(mode=0o600)  # SQLite would let everyone read it
        return sqlite3.connect(self.file, isolation_level=None, timeout=30)

    def _prepare(self, file: sqlite3.Connection) -> None:
        (version,) = file.execute("PRAGMA user_version").fetchone()
        if version > self.FORMAT_VERSION:
            raise self._failure("a newer gpuyard wrote it; upgrade the hub, or move the file away")
        if version == 0:
            file.execute("PRAGMA journal_mode=WAL")
            for statement in ("BEGIN IMMEDIATE", *self.TABLES, f"PRAGMA user_version={self.FORMAT_VERSION}", "COMMIT"):
                file.execute(statement)

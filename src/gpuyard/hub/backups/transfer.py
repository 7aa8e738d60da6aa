"""Turns a hub's tables in PostgreSQL into the SQLite files that it would have had, and back.

So there is one format of backup. The migrations make the tables on either side, at the revision that the rows have.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from sqlalchemy import URL, Connection, NullPool
from sqlalchemy.exc import DBAPIError

from gpuyard.hub.backups import contents
from gpuyard.hub.backups.contents import BackupError, CommitInDoubt
from gpuyard.hub.backups.progress import OnProgress, counter
from gpuyard.hub.errors import DatabaseAway
from gpuyard.hub.history.archive import Archive
from gpuyard.hub.store import copying
from gpuyard.hub.store.beside import prefix_for
from gpuyard.hub.store.engines import cause_of, open_engine, shown
from gpuyard.hub.store.lock import Lock
from gpuyard.hub.store.migrate import known_revisions, make_tables, migrate, revision_in
from gpuyard.hub.store.postgres import storable
from gpuyard.hub.store.suitable import data_tables, require_suitable
from gpuyard.hub.usage.book import Book

NEWER = "newer-tables.db"  # the rows of a version whose migrations this one lacks
_BESIDE = (Archive, Book)
_NOT_COPIED = {"search_words", "search_blocks", "search_actions", "restore_note"}
_COLUMNS = """
    SELECT attname, atttypid::regtype::text, pg_get_serial_sequence(attrelid::regclass::text, attname)
    FROM pg_attribute WHERE attrelid = quote_ident(%s)::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_AS_IN_SQLITE = {
    "boolean": "{}::integer",
    "date": "to_char({}, 'YYYY-MM-DD')",
    "timestamp without time zone": "to_char({}, 'YYYY-MM-DD HH24:MI:SS.US')",
}


class Tally(NamedTuple):
    rows: int
    checksum: int  # in any order of the rows


@contextmanager
def transaction(url: URL, outcome: str, *, writes_under: Lock | None = None) -> Iterator[Connection]:
    """`outcome` begins the sentence of a failure."""
    is_sent = False
    try:
        with open_engine(url, poolclass=NullPool).execution_options(writes=bool(writes_under)).begin() as connection:
            if writes_under:
                writes_under.fence(connection)
            require_suitable(connection)
            # A site's limits are for a hub's short statements, and would end the copy of a large table.
            connection.exec_driver_sql("SET LOCAL statement_timeout = 0; SET LOCAL extra_float_digits = 3")
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield connection
            is_sent = bool(writes_under)
    except DatabaseAway as error:
        raise BackupError(f"{outcome}, as the lock on {shown(url)} was lost; stop every hub on it.") from error
    except (DBAPIError, psycopg.Error) as error:
        cause = cause_of(error if isinstance(error, DBAPIError) else DBAPIError(None, None, error))
        if is_sent:
            raise CommitInDoubt(f"{shown(url)} did not confirm the change ({cause}); run the command again.") from error
        raise BackupError(f"{outcome}, as {shown(url)} cannot be used ({cause}).") from error
    except sqlite3.Error as error:
        raise BackupError(f"{outcome}, as an SQLite file cannot be used ({error}).") from error


def size_bytes(connection: Connection) -> int:
    names = list(data_tables(connection) - _NOT_COPIED)
    query = "SELECT coalesce(sum(pg_total_relation_size(quote_ident(name))), 0) FROM unnest(%s::text[]) AS name"
    return int(connection.exec_driver_sql(query, (names,)).scalar_one())


def copy_out(connection: Connection, folder: Path) -> list[Path]:
    """The files, of which the ledger's comes first."""
    revision = revision_in(connection)
    if revision not in known_revisions():
        return [_copy_newer(connection, folder / NEWER)]
    files = [folder / contents.DATABASE]
    files[0].touch(mode=0o600)
    migrate(open_engine(URL.create("sqlite", database=str(files[0])), poolclass=NullPool), revision)
    for side in (kind(folder) for kind in _BESIDE):
        with side.transaction():
            files.append(side.file)
    for file in files:
        with closing(sqlite3.connect(file)) as db, db:
            for name in _tables_of(db):
                _Table(connection, _prefix(file.name) + name).copy_to(db, name)
    return files


def _copy_newer(connection: Connection, file: Path) -> Path:
    file.touch(mode=0o600)
    with closing(sqlite3.connect(file)) as db, db:
        for table in (_Table(connection, name) for name in data_tables(connection) - _NOT_COPIED):
            db.execute(f"CREATE TABLE {_quoted(table.name)} ({table.listed})")
            table.copy_to(db, table.name)
    return file


def tables_in(copies: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for file in copies:
        with copying.peek(file) as db:
            names.update(_prefix(file.name) + name for name in _tables_of(db))
    return names


def drop_tables(connection: Connection, copied: set[str]) -> None:
    """Only those that `copy_out` has kept, and the few that hold nothing of their own."""
    _driver(connection).execute(f"DROP TABLE IF EXISTS {', '.join(map(_quoted, copied | _NOT_COPIED))}")


def copy_in(
    connection: Connection, files: Mapping[str, Path], note: bytes | None, on_progress: OnProgress
) -> dict[str, Tally]:
    """Into a database with no tables. `files` are by the names that a backup gives them. It reads all back."""
    make_tables(connection, copying.revision_of(files[contents.DATABASE]) or "")
    tallies, advance = {}, counter(on_progress, "Copying the tables", len(data_tables(connection) - _NOT_COPIED))
    for db, name, table in _pairs(connection, files):
        tallies[table.name] = table.copy_from(db, name)
        if _tally(table.rows()) != tallies[table.name]:
            raise BackupError(f"The table {table.name} differs from its source after the copy, so nothing was changed.")
        advance(1)
    if note:
        connection.exec_driver_sql("INSERT INTO restore_note VALUES (%s)", (note,))
    return tallies


def tallies_if_same(connection: Connection, files: Mapping[str, Path]) -> dict[str, Tally] | None:
    if revision_in(connection) != copying.revision_of(files[contents.DATABASE]):
        return None
    tallies = {}
    for db, name, table in _pairs(connection, files):
        tallies[table.name] = _tally(table.rows_in(db, name))
        if _tally(table.rows()) != tallies[table.name]:
            return None
    return tallies


def _pairs(connection: Connection, files: Mapping[str, Path]) -> Iterator[tuple[sqlite3.Connection, str, "_Table"]]:
    formats = {kind.FILE_NAME: kind.FORMAT_VERSION for kind in _BESIDE}
    for file_name, file in files.items():
        try:
            with copying.peek(file) as db:
                if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise sqlite3.DatabaseError("it is damaged")
                if db.execute("PRAGMA user_version").fetchone()[0] > formats.get(file_name, 0):
                    raise sqlite3.DatabaseError("a newer gpuyard wrote it")
                for name in _tables_of(db):
                    yield db, name, _Table(connection, _prefix(file_name) + name)
        except sqlite3.Error as error:
            raise BackupError(f"{file} cannot be copied ({error}), so nothing was changed.") from error


class _Table:
    """One in PostgreSQL. Its rows come and go in the form that SQLite stores."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.name, self._driver = name, _driver(connection)
        self._columns = self._driver.execute(_COLUMNS, [name]).fetchall()
        self._sequences = [(column, sequence) for column, _, sequence in self._columns if sequence]
        self.listed = ", ".join(_quoted(column) for column, _, _ in self._columns)

    def rows(self) -> Iterator[Sequence[object]]:
        values = (_AS_IN_SQLITE.get(kind, "{}").format(_quoted(column)) for column, kind, _ in self._columns)
        with self._driver.cursor("rows") as cursor:  # the server's, so that memory does not grow with the table
            cursor.itersize = 2000
            yield from cursor.execute(f"SELECT {', '.join(values)} FROM {_quoted(self.name)}")

    def rows_in(self, db: sqlite3.Connection, name: str) -> Iterator[Sequence[object]]:
        own = ", ".join(f"own.{_quoted(column)}" for column, _, _ in self._columns)  # or a missing one reads as text
        for row in db.execute(f"SELECT {own} FROM {_quoted(name)} AS own"):
            yield tuple([storable(value) if type(value) is str else value for value in row])

    def copy_to(self, db: sqlite3.Connection, name: str) -> None:
        db.execute(f"DELETE FROM {_quoted(name)}")  # what a migration has put there
        marks = ", ".join("?" * len(self._columns))
        db.executemany(f"INSERT INTO {_quoted(name)} ({self.listed}) VALUES ({marks})", self.rows())
        for _, sequence in self._sequences if _never_reuses_numbers(db, name) else ():
            last = self._driver.execute(f"SELECT last_value FROM {sequence} WHERE is_called").fetchall()
            db.execute("DELETE FROM sqlite_sequence WHERE name = ?", [name])
            db.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", [(name, number) for (number,) in last])

    def copy_from(self, db: sqlite3.Connection, name: str) -> Tally:
        table = _quoted(self.name)
        self._driver.execute(f"DELETE FROM {table}")
        with self._driver.cursor().copy(f"COPY {table} ({self.listed}) FROM STDIN") as copy:

            def written() -> Iterator[Sequence[object]]:
                for row in self.rows_in(db, name):
                    copy.write_row(row)
                    yield row

            tally = _tally(written())
        for column, sequence in self._sequences:
            given = "SELECT max(seq) FROM sqlite_sequence WHERE name = ?"
            (last,) = db.execute(given, [name]).fetchone() if _never_reuses_numbers(db, name) else [0]
            following = f"SELECT setval(%s, greatest(max({_quoted(column)}), %s, 0) + 1, false) FROM {table}"
            self._driver.execute(following, [sequence, last or 0])
        self._driver.execute(f"ANALYZE {table}")  # or the first queries are planned for empty tables
        return tally


def _tally(rows: Iterable[Sequence[object]]) -> Tally:
    count = checksum = 0
    for row in rows:
        count += 1
        checksum += int.from_bytes(hashlib.sha256(repr(row).encode()).digest())
    return Tally(count, checksum)


def _tables_of(db: sqlite3.Connection) -> Iterable[str]:
    """Each after those that it refers to."""
    names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'").fetchall()
    referred = 'SELECT "table" FROM pragma_foreign_key_list(?1) WHERE "table" <> ?1'
    needs = {name: [other for (other,) in db.execute(referred, [name])] for (name,) in names}
    return list(TopologicalSorter(needs).static_order())


def _never_reuses_numbers(db: sqlite3.Connection, name: str) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE name = ? AND sql GLOB '* AUTOINCREMENT*'"
    return db.execute(query, [name]).fetchone() is not None


def _prefix(file_name: str) -> str:
    return prefix_for(file_name) if file_name in contents.SIDE_DATABASES else ""


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection

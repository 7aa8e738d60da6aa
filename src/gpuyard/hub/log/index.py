"""The log's search index, for a hub on SQLite: FTS5, in a file of its own.

It holds nothing that the log does not, so one that is lost, damaged or of another log is simply made again.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from gpuyard.hub.errors import Conflict
from gpuyard.hub.log.words import terms_of
from gpuyard.hub.store.beside import Transaction

FILE_NAME = "log-index.db"
FORMAT_VERSION = 2
BLOCK = 256  # so many ids share a row of `blocks`
# So many share an FTS5 table. A search can then end at the newest few, and old entries go by dropping one.
PART = 256 * BLOCK
_MOST_SPELT_OUT = 3
_WORDS_TABLE = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS words_{} USING fts5(terms, content='', detail=none, columnsize=0, "
    "tokenize=\"ascii tokenchars '!#$%&()*+,-./:;<=>?@[\\]^_`{{|}}~'\")"
)
_TABLES = f"""
    CREATE TABLE blocks (number INTEGER PRIMARY KEY, earliest_s REAL, latest_s REAL, last_id INTEGER, last_s REAL);
    CREATE TABLE actions (code TEXT PRIMARY KEY) WITHOUT ROWID;
    PRAGMA user_version={FORMAT_VERSION};
"""
_ADD_BLOCK = """
    INSERT INTO blocks VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET last_id = excluded.last_id,
    last_s = excluded.last_s, earliest_s = min(earliest_s, excluded.earliest_s),
    latest_s = max(latest_s, excluded.latest_s)
"""


class Term(NamedTuple):
    text: str
    is_prefix: bool = False


Wanted = Sequence[Sequence[Term]]  # an entry has one term of each


class IndexUnavailable(Conflict):
    def __init__(self, why: str) -> None:
        super().__init__("log-index-unavailable", f"The log cannot be filtered now: {why}.")


class Index:
    """For one thread."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / FILE_NAME
        self._db: sqlite3.Connection | None = None

    def last(self) -> tuple[int, float] | None:
        """The id and the time of the newest entry in it."""
        with self._open() as db:
            found: tuple[int, float] | None = db.execute(
                "SELECT last_id, last_s FROM blocks ORDER BY number DESC LIMIT 1"
            ).fetchone()
            return found

    def add(self, entries: Sequence[Any]) -> None:
        """Oldest first."""
        with self._open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            for part, own in groupby(entries, lambda entry: entry.id // PART):
                db.execute(_WORDS_TABLE.format(part))
                rows = [(entry.id, terms_of(entry)) for entry in own]
                db.executemany(f"INSERT INTO words_{part} (rowid, terms) VALUES (?, ?)", rows)
                if rows[-1][0] % PART == PART - 1:
                    db.execute(f"INSERT INTO words_{part} (words_{part}) VALUES ('optimize')")
            db.executemany(_ADD_BLOCK, blocks_of(entries))
            db.executemany("INSERT OR IGNORE INTO actions VALUES (?)", {(entry.action,) for entry in entries})

    def ids_during(self, since: datetime | None, until: datetime | None) -> list[range]:
        """Those of that time are among them, newest first. There are several runs where the clock has leapt."""
        with self._open() as db:
            return runs_during(Transaction(db), since, until)

    def find(self, wanted: Wanted, among: range, count: int) -> list[int]:
        """Newest first."""
        ids: list[int] = []
        with self._open() as db:
            for part in sorted(_parts(db), reverse=True):
                if len(ids) < count and among.start // PART <= part <= (among.stop - 1) // PART:
                    choices = [" OR ".join(_spelt_out(db, part, term) for term in terms) for terms in wanted]
                    # FTS5 reads all of a prefix's entries before it looks at the rest, so the rest is asked first.
                    quick = [choice for choice in choices if '"*' not in choice]
                    if len(quick) in (0, len(choices)) or _matches(db, part, quick, among, 1):
                        ids += _matches(db, part, choices, among, count - len(ids))
        return ids

    def actions(self) -> list[str]:
        with self._open() as db:
            return [code for (code,) in db.execute("SELECT code FROM actions ORDER BY code")]

    def forget_before(self, id: int) -> None:
        with self._open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            for part in _parts(db):
                if part < id // PART:
                    db.execute(f"DROP TABLE words_{part}")
            db.execute("DELETE FROM blocks WHERE number < ?", (id // BLOCK,))

    def discard(self) -> None:
        self.close()
        for file in self._file.parent.glob(f"{FILE_NAME}*"):
            file.unlink()

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._db or self._connect()
        except (sqlite3.OperationalError, OSError) as error:
            self.close()
            raise IndexUnavailable(f"the hub cannot use its {FILE_NAME} ({error})") from error
        except sqlite3.DatabaseError as error:
            self.discard()
            raise IndexUnavailable("its index was damaged, and is being made again; try again shortly") from error

    def _connect(self) -> sqlite3.Connection:
        self._file.touch(mode=0o600)  # SQLite would let everyone read it
        self._db = db = sqlite3.connect(self._file, isolation_level=None)
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version not in (0, FORMAT_VERSION):
            self.discard()
            return self._connect()
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;")
        if version == 0:
            db.executescript(f"BEGIN; {_TABLES} COMMIT;")
        return db


def blocks_of(entries: Sequence[Any]) -> Iterator[tuple[int, float, float, int, float]]:
    for block, own in groupby(entries, lambda entry: entry.id // BLOCK):
        ids, times_s = zip(*((entry.id, entry.at.timestamp()) for entry in own), strict=True)
        yield block, min(times_s), max(times_s), ids[-1], times_s[-1]


def runs_during(db: Transaction, since: datetime | None, until: datetime | None) -> list[range]:
    query = "SELECT number, last_id FROM @blocks WHERE latest_s >= ? AND earliest_s < ? ORDER BY number DESC"
    times_s = (since.timestamp() if since else float("-inf"), until.timestamp() if until else float("inf"))
    runs: list[range] = []
    for block, last_id in db.run(query, *times_s):
        stop = runs.pop().stop if runs and runs[-1].start == (block + 1) * BLOCK else last_id + 1
        runs.append(range(block * BLOCK, stop))
    return runs


def _parts(db: sqlite3.Connection) -> list[int]:
    tables = db.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%'")
    return [int(name.removeprefix("words_")) for (name,) in tables]


def _matches(db: sqlite3.Connection, part: int, choices: list[str], among: range, count: int) -> list[int]:
    query = f"SELECT rowid FROM words_{part}(?) WHERE rowid >= ? AND rowid < ? ORDER BY rowid DESC LIMIT ?"
    match = " AND ".join(f"({choice})" for choice in choices)
    return [id for (id,) in db.execute(query, (match, among.start, among.stop, count))]


def _spelt_out(db: sqlite3.Connection, part: int, term: Term) -> str:
    """For a prefix, FTS5 reads every entry that has it, where it can skip through those of whole terms."""
    whole: list[str] = []
    if term.is_prefix:
        db.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.terms_{part} USING fts5vocab(main, words_{part}, instance)"
        )
        next_term = f"SELECT term FROM terms_{part} WHERE term >= ? LIMIT 1"
        while found := db.execute(next_term, (f"{whole[-1]} " if whole else term.text,)).fetchone():
            if not found[0].startswith(term.text):
                break
            if len(whole) == _MOST_SPELT_OUT:
                return f'"{term.text}"*'
            whole.append(found[0])
    return " OR ".join(f'"{text}"' for text in whole or [term.text])  # no term holds a quotation mark

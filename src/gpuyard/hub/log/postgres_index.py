"""The log's search index, for a hub on PostgreSQL: the same terms as in `index.py`, under a GIN index.

It lies in the database, so a standby that takes over has nothing to make again.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from itertools import accumulate
from typing import Any

from sqlalchemy import Engine

from gpuyard.hub.log.index import BLOCK, IndexUnavailable, Term, Wanted, blocks_of, runs_during
from gpuyard.hub.log.words import terms_of
from gpuyard.hub.store.beside import Transaction, in_postgres

_LONGEST_TERM = 500  # PostgreSQL takes 2,046 bytes
_MOST_BYTES = 900_000  # and a MiB for an entry, which only a text that was made for it reaches
_ADD_WORDS = """
    INSERT INTO @words SELECT id, array_to_tsvector(string_to_array(terms, ' '))
    FROM unnest(?::bigint[], ?::text[]) AS entries (id, terms)
"""
_ADD_BLOCK = """
    INSERT INTO @blocks AS kept VALUES (?, ?, ?, ?, ?) ON CONFLICT (number) DO UPDATE SET last_id = excluded.last_id,
    last_s = excluded.last_s, earliest_s = least(kept.earliest_s, excluded.earliest_s),
    latest_s = greatest(kept.latest_s, excluded.latest_s)
"""
_FIND = "SELECT id FROM @words WHERE terms @@ ?::tsquery AND id >= ? AND id < ? ORDER BY id DESC LIMIT ?"


class PostgresIndex:
    """It answers as `Index` does."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def last(self) -> tuple[int, float] | None:
        with self._open() as db:
            found = db.run("SELECT last_id, last_s FROM @blocks ORDER BY number DESC LIMIT 1")
            return next(((last_id, last_s) for last_id, last_s in found), None)

    def add(self, entries: Sequence[Any]) -> None:
        with self._open(writes=True) as db:
            db.run(_ADD_WORDS, [entry.id for entry in entries], [_terms(entry) for entry in entries])
            db.run_for_each(_ADD_BLOCK, blocks_of(entries))
            actions = {(entry.action,) for entry in entries}
            db.run_for_each("INSERT INTO @actions VALUES (?) ON CONFLICT DO NOTHING", actions)

    def ids_during(self, since: datetime | None, until: datetime | None) -> list[range]:
        with self._open() as db:
            return runs_during(db, since, until)

    def find(self, wanted: Wanted, among: range, count: int) -> list[int]:
        match = " & ".join(f"({' | '.join(map(_quoted, terms))})" for terms in wanted)
        with self._open() as db:
            # A common term is soonest found from the newest entry back, and a rare one by the index.
            db.run("SET LOCAL plan_cache_mode = force_custom_plan")
            return [id for (id,) in db.run(_FIND, match, among.start, among.stop, count)]

    def actions(self) -> list[str]:
        with self._open() as db:
            return [code for (code,) in db.run("SELECT code FROM @actions ORDER BY code")]

    def forget_before(self, id: int) -> None:
        with self._open(writes=True) as db:
            db.run("DELETE FROM @words WHERE id < ?", id)
            db.run("DELETE FROM @blocks WHERE number < ?", id // BLOCK)

    def discard(self) -> None:
        with self._open(writes=True) as db:
            for table in ("words", "blocks", "actions"):
                db.run(f"DELETE FROM @{table}")  # TRUNCATE would wait for a backup

    def close(self) -> None:
        """It holds no connection."""

    def _open(self, *, writes: bool = False) -> AbstractContextManager[Transaction]:
        return in_postgres(self._engine, "search_", IndexUnavailable, writes=writes)


def _terms(entry: Any) -> str:
    terms = sorted({_kept(term) for term in terms_of(entry).split()}, key=len)
    sizes = accumulate(len(term.encode()) for term in terms)
    return " ".join(term for term, size in zip(terms, sizes, strict=True) if size <= _MOST_BYTES)


def _quoted(term: Term) -> str:
    text = _kept(term.text).replace("\\", "\\\\").replace("'", "''")
    return f"'{text}'{':*' * term.is_prefix}"


def _kept(term: str) -> str:
    """Words are in lower case already, and FTS5 takes no notice of a tag's."""
    return term[:_LONGEST_TERM].lower() if term.startswith("=") else term

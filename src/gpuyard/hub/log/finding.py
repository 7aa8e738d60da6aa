"""Finds entries. The index is brought up to date first, so an entry is found as soon as it is written."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Invalid
from gpuyard.hub.log.index import BLOCK, Index, IndexUnavailable, Term, Wanted
from gpuyard.hub.log.postgres_index import PostgresIndex
from gpuyard.hub.log.schemas import MAX_ID, Filters
from gpuyard.hub.log.tables import LogEntry
from gpuyard.hub.log.words import ABOUT, ACTION, OUTCOME, SOURCE, USER, is_listed, tag, words_asked
from gpuyard.hub.projects.rules import managed_by
from gpuyard.hub.state import Hub
from gpuyard.hub.store.engines import is_postgres
from gpuyard.hub.users.tables import User

T = TypeVar("T")
BATCH = 2000
MOST_BEHIND = 50_000  # a request waits for so many entries to be indexed
_ENTRIES = select(*LogEntry.__table__.columns)
_OWNER = select(User.username).where(User.id == LogEntry.owner_id).scalar_subquery()
_SHOWN = _ENTRIES.add_columns(_OWNER.label("owner"))


class Search(NamedTuple):
    filters: Filters
    wanted: Wanted  # for the index to find
    conditions: Sequence[ColumnElement[bool]]  # for the log to hold what it finds to


def search_by(db: Session, actor: Actor, filters: Filters) -> Search:
    """An admin reads all. Others read what they did, what befell their work, and of the projects that they manage."""
    user_id = filters.user and db.scalar(select(User.id).where(User.username == filters.user.lower()))
    if filters.user and not user_id:
        raise Invalid("no-such-user", "There is no user with that name.")
    values = [(USER, user_id), (ABOUT, filters.server_id), (ABOUT, filters.about), (ACTION, filters.action)]
    values += [(SOURCE, filters.source), (OUTCOME, filters.outcome)]
    wanted = [[Term(tag(filter, value))] for filter, value in values if value]
    if filters.search:
        words = [
            [Term(word)] if is_listed(word) else [Term(word, is_prefix=True), Term(tag(ABOUT, word))]
            for word in words_asked(filters.search)
        ]
        wanted += words or [[Term(ABOUT)]]  # marks alone find nothing
    conditions = [LogEntry.at >= filters.since] if filters.since else []
    conditions += [LogEntry.at < filters.until] if filters.until else []
    if not actor.may(Action.OVERSEE):
        me, projects = actor.user_id, db.scalars(managed_by(actor)).all()
        wanted.append([Term(tag(USER, me)), *(Term(tag(ABOUT, id)) for id in projects)])
        of_projects = LogEntry.target_id.in_(projects), LogEntry.parent_id.in_(projects)
        conditions.append(or_(LogEntry.actor_id == me, LogEntry.owner_id == me, *of_projects))
    return Search(filters, wanted, conditions)


class Finder:
    """It has a thread of its own, so neither indexing nor a search holds up the hub's readers or its writer."""

    def __init__(self, hub: Hub) -> None:
        self._store = hub.store
        engine = hub.store.engine
        self._index = PostgresIndex(engine) if is_postgres(engine.url) else Index(hub.address.options.data)
        self._thread = ThreadPoolExecutor(1, "log")

    async def newest(self, search: Search, before: int | None, count: int) -> Sequence[Any]:
        filters = search.filters
        among = range(filters.after + 1, min(MAX_ID if before is None else before, MAX_ID))
        if not (search.wanted or search.conditions):  # so an admin can read the log even when the disk is full
            return await self._store.read(lambda db: _rows(db, search, among, count))
        await self._require_all_indexed()
        return await self._run(lambda db: self._newest(db, search, among, count))

    async def actions(self) -> list[str]:
        await self._require_all_indexed()
        return await self._run(lambda _: self._index.actions())

    async def catch_up(self) -> None:
        while await self._run(self._index_some):
            pass

    async def forget_deleted(self) -> None:
        await self._run(lambda db: self._index.forget_before(db.scalar(select(func.min(LogEntry.id))) or 0))

    def close(self) -> None:
        self._thread.submit(self._index.close).result()

    async def _require_all_indexed(self) -> None:
        while behind := await self._run(self._index_some):
            if behind > MOST_BEHIND:
                raise IndexUnavailable(f"{behind:,} entries have yet to be indexed; try again in a minute")

    async def _run(self, job: Callable[[Session], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._store.read_here, job))

    def _index_some(self, db: Session) -> int:
        """Answers about how many are left."""
        last_id, last_s = self._index.last() or (0, None)
        entries = db.execute(_ENTRIES.where(LogEntry.id >= last_id).order_by(LogEntry.id).limit(BATCH)).all()
        if last_id and [(entry.id, entry.at.timestamp()) for entry in entries[:1]] != [(last_id, last_s)]:
            self._index.discard()  # the log is another now, as after a restore
            return self._index_some(db)
        if new := entries[bool(last_id) :]:
            self._index.add(new)
        return (db.scalar(select(func.max(LogEntry.id))) or 0) - entries[-1].id if len(entries) == BATCH else 0

    def _newest(self, db: Session, search: Search, among: range, count: int) -> Sequence[Any]:
        since, until, rows = search.filters.since, search.filters.until, list[Any]()
        for run in self._index.ids_during(since, until) if since or until else [among]:
            if len(rows) < count and (both := range(max(among.start, run.start), min(among.stop, run.stop))):
                rows += self._newest_of_run(db, search, both, count - len(rows))
        return rows

    def _newest_of_run(self, db: Session, search: Search, among: range, count: int) -> Sequence[Any]:
        if not search.wanted:
            return _rows(db, search, among, count)
        rows: list[Any] = []
        while among and len(rows) < count:
            ids = self._index.find(search.wanted, among, count + BLOCK)
            query = _SHOWN.where(LogEntry.id.in_(ids), *search.conditions)
            rows += db.execute(query.order_by(LogEntry.id.desc()).limit(count - len(rows)))
            among = range(among.start, ids[-1] if len(ids) == count + BLOCK else 0)
        return rows


def _rows(db: Session, search: Search, among: range, count: int) -> Sequence[Any]:
    query = _SHOWN.where(LogEntry.id >= among.start, LogEntry.id < among.stop, *search.conditions)
    return db.execute(query.order_by(LogEntry.id.desc()).limit(count)).all()

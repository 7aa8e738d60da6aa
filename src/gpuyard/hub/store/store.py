"""Transactions. All writes pass through one thread, so a rule may read and then write with no race."""

import asyncio
import sqlite3
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, sessionmaker

from gpuyard.hub.errors import DatabaseAway, DiskFull
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.engines import is_postgres, open_engine
from gpuyard.hub.store.lock import ONE_WRITER

T = TypeVar("T")
READERS = 4
SHARED_AT_MOST = 50


class Store:
    def __init__(self, url: URL) -> None:
        self.engine = open_engine(url, pool_size=READERS + 1)
        self._reading = sessionmaker(self.engine, expire_on_commit=False)
        self._writing = sessionmaker(expire_on_commit=False)
        event.listen(self._writing, "after_flush", _collect_topics)
        # `db.deleted` lacks a row that was deleted by taking it out of its parent's list.
        event.listen(self._writing, "persistent_to_deleted", lambda db, row: db.info["topics"].update(row.topics()))
        self._readers = ThreadPoolExecutor(READERS, "reader")
        self._writer = ThreadPoolExecutor(1, "writer")
        # The writer's own: a connection throws its cache of pages away when another one has written.
        self._connection: Connection | None = None
        self._kept: dict[Topic, object] = {}
        self._shared: deque[tuple[Callable[[Session], Any], Future[Any]]] = deque()
        self._observers: list[Callable[[set[Topic]], None]] = []

    @property
    def leads(self) -> bool:
        """Whether no other hub can be the active one. Reads and writes wait for that themselves."""
        return True

    async def leading(self) -> None:
        """Before an action outside the database. It waits while that is away, and then raises DatabaseAway."""

    def observe(self, observer: Callable[[set[Topic]], None], *, first: bool = False) -> None:
        """Call `observer` on the writer's thread after each commit, before the next transaction begins."""
        self._observers = [observer, *self._observers] if first else [*self._observers, observer]

    async def read(self, query: Callable[[Session], T]) -> T:
        return await asyncio.wrap_future(self._readers.submit(self.read_here, query))

    async def write(self, rule: Callable[[Session], T]) -> T:
        """`rule` runs again if PostgreSQL loses its transaction, so what else it does must bear that."""
        return await asyncio.wrap_future(self._writer.submit(self._write, rule))

    async def write_shared(self, rule: Callable[[Session], T]) -> T:
        """Like `write`, in one transaction with others that wait: a whole rack comes and goes at the same moment.

        If one of them fails, each is run again alone, so `rule` must change nothing but the database.
        """
        done: Future[T] = Future()
        self._shared.append((rule, done))
        self._writer.submit(self._write_waiting)
        return await asyncio.wrap_future(done)

    def _write_waiting(self) -> None:
        waiting = [self._shared.popleft() for _ in range(min(len(self._shared), SHARED_AT_MOST))]
        waiting = [(rule, done) for rule, done in waiting if done.set_running_or_notify_cancel()]
        if len(waiting) > 1:
            with suppress(Exception):
                try:
                    results = self._write(lambda db: [rule(db) for rule, _ in waiting])
                except DatabaseAway as error:  # none of them is at fault, and they may have been committed
                    while waiting:
                        waiting.pop()[1].set_exception(error)
                while waiting:
                    waiting.pop()[1].set_result(results.pop())
        for rule, done in waiting:
            try:
                done.set_result(self._write(rule))
            except Exception as error:
                done.set_exception(error)

    def read_here(self, query: Callable[[Session], T]) -> T:
        with self._reading() as db:
            return query(db)

    def just_written(self) -> Connection:
        """For an observer, to read with."""
        assert self._connection
        return self._connection

    def _write(self, rule: Callable[[Session], T]) -> T:
        connection = self._connection = self._connection or self.engine.connect()
        topics: set[Topic] = set()
        try:
            connection.execution_options(writes=True)
            with self._writing(bind=connection, info={"topics": topics, "kept": self._kept}) as db, db.begin():
                if is_postgres(self.engine.url):  # beside a hub that may be running
                    db.connection().exec_driver_sql(ONE_WRITER)
                result = rule(db)
            connection.execution_options(writes=False)
            if topics:
                self._tell(topics)
                connection.rollback()
        except BaseException as error:
            self._disconnect()  # after a commit that failed, only the pool rolls back
            if is_disk_full(error):
                raise DiskFull from error
            raise
        return result

    def _tell(self, topics: set[Topic]) -> None:
        for topic in topics.intersection(self._kept):
            del self._kept[topic]
        for observer in self._observers:
            observer(topics)

    def _disconnect(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.close()

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._disconnect()
        self.engine.dispose()


def is_disk_full(error: BaseException) -> bool:
    code = getattr(error.orig, "sqlite_errorcode", None) if isinstance(error, DBAPIError) else None
    state = getattr(error.orig, "sqlstate", None) if isinstance(error, DBAPIError) else None
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE) or state == "53100"


def _collect_topics(db: Session, _context: object) -> None:
    for row in (*db.new, *filter(db.is_modified, db.dirty)):
        db.info["topics"].update(row.topics())

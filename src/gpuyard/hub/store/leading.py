"""The store of the active hub on PostgreSQL. It outlasts a restart of the database."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from sqlalchemy import Connection, event
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from gpuyard.hub.errors import DatabaseAway, DiskFull, OutcomeUnknown
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.lock import ONE_WRITER, Lock
from gpuyard.hub.store.store import Store, is_disk_full

T = TypeVar("T")
TRIES = 4  # work that brings the database down must not do so for ever
_PAUSE_S = 0.25


class LeadingStore(Store):
    def __init__(self, lock: Lock) -> None:
        super().__init__(lock.url)
        self.lock = lock
        self._untold: set[Topic] = set()
        lock.sockets.watch(self.engine)
        event.listen(self.engine, "begin", self._fence)
        lock.on_return = self._on_return

    @property
    def leads(self) -> bool:
        return self.lock.is_proven

    async def leading(self) -> None:
        while not self.lock.is_proven:
            if not self.lock.patience_s:
                raise DatabaseAway
            await asyncio.sleep(_PAUSE_S)

    def read_here(self, query: Callable[[Session], T]) -> T:
        def read() -> T:
            self.lock.await_proof()
            answer = Store.read_here(self, query)
            self.lock.await_proof()  # so a hub that was deposed meanwhile does not act on it
            return answer

        return self._insist(read)

    def _write(self, rule: Callable[[Session], T]) -> T:
        self._insist(self._catch_up)
        result = self._insist(lambda: self._transact(rule))
        with suppress(DatabaseAway):  # it is committed, and the observers hear of it when the database is back
            self._insist(self._catch_up)
        return result

    def _transact(self, rule: Callable[[Session], T]) -> T:
        connection, topics = self.lock.connection(), set[Topic]()
        try:
            connection.exec_driver_sql(ONE_WRITER)
            # The session joins that transaction. Were the commit its own, a lost answer would expire the result's rows.
            with self._writing(bind=connection, info={"topics": topics, "kept": self._kept}) as db, db.begin():
                result = rule(db)
            self.lock.commit(connection)
        except BaseException as error:
            if isinstance(error, OutcomeUnknown):
                self._untold |= topics
            with suppress(DatabaseAway):
                connection.rollback()
            if is_disk_full(error):
                raise DiskFull from error
            raise
        self._untold |= topics
        return result

    def _catch_up(self) -> None:
        if not self._untold:
            return
        connection = self._connection = self.lock.connection()
        topics, self._untold, told = self._untold, set(), False
        try:
            self._tell(topics)
            told = True
        except (DatabaseAway, OperationalError) as error:  # the second: a site's timeout, or an admin, cancelled it
            self._untold = set(topics)
            raise DatabaseAway from error
        finally:
            self._connection = None
            with suppress(DatabaseAway):
                # psycopg forgets its prepared statements at a rollback.
                end = connection.commit if told else connection.rollback
                end()

    def _insist(self, work: Callable[[], T]) -> T:
        for tried in range(TRIES - 1):
            try:
                return work()
            except DatabaseAway as error:
                if isinstance(error, OutcomeUnknown) or not self.lock.patience_s:
                    raise
                if tried:  # the first time, it can be just a connection from before a restart
                    self.lock.await_proof(since_s=time.monotonic())
        return work()

    def _fence(self, connection: Connection) -> None:
        if connection.get_execution_options().get("writes"):
            self.lock.fence(connection)

    def _on_return(self) -> None:
        with suppress(RuntimeError):  # it is closing
            self._writer.submit(self._insist, self._catch_up)

"""The lock that makes one hub the active one on a PostgreSQL database.

It belongs to the session that the hub writes through, so a hub that has lost it has nothing to write with. Each
takeover begins a new term. A hub that gets the lock back within its own term has missed nothing, and goes on.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import URL, Connection, NullPool, event, text
from sqlalchemy.exc import DBAPIError

from gpuyard.hub.errors import CannotStart, DatabaseAway, OutcomeUnknown
from gpuyard.hub.store import roll
from gpuyard.hub.store.engines import open_engine, shown
from gpuyard.hub.store.sockets import Sockets
from gpuyard.hub.store.suitable import require_suitable

BEAT_S = 0.5
LOCK_TIMEOUT_S = 7  # after this much silence, the database frees the lock
# A hub acts for this long after it last saw that it holds the lock, and a standby leaves a free lock alone for as
# long. So two never act at once, and after a restart of the database the active hub comes first.
PROOF_S = 3
GIVE_WAY_S = 10  # with no database for this long, a hub that has a standby lets its agents go
PATIENCE_S = 20

# A database's schemas can each hold an installation. The first in a hub's search path need not be the one it uses.
_KEY = "coalesce(to_regclass('hubs_term')::oid, 0)"
_LEAD, _FENCE, _WRITE = 1735423353, 1735423354, 1735423355
ONE_WRITER = f"SELECT pg_advisory_xact_lock({_WRITE}, {_KEY}::int)"
_HOLDERS = f"""
    SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = {{}} AND objid = {_KEY}
    AND objsubid = 2 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_LOOK = f"SELECT term, holder, since, grips, ({_HOLDERS.format(_LEAD)}) FROM hubs_term"
_END_SESSIONS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = session_user AND pid IN ({})"
_COUNT_COMMIT = "UPDATE hubs_term SET commits = commits + 1 WHERE pg_current_xact_id_if_assigned() IS NOT NULL"
_SETTINGS = """
    SET idle_session_timeout = {ms}; SET idle_in_transaction_session_timeout = {ms}; SET tcp_user_timeout = {ms};
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""

logger = logging.getLogger("gpuyard.hub")


class Look(NamedTuple):
    term: int
    holder: str | None  # the id of the term's hub; None once it has resigned
    since: datetime | None
    grips: int  # how often the lock was taken
    pid: int | None  # of the session that has it now


class _Grip(NamedTuple):
    connection: Connection
    driver: Any
    pid: int


class Lock:
    """For one term at most. All of it blocks, and raises DatabaseAway."""

    def __init__(self, url: URL, holder: str) -> None:
        self.url, self.holder = url, holder
        self.term = 0
        self.since: datetime | None = None
        self.has_standby = False
        self.why_over: str | None = None
        self.on_return: Callable[[], object] = lambda: None
        self.sockets = Sockets()
        self.aside = self.sockets.watch(open_engine(url, pool_size=2, isolation_level="AUTOCOMMIT"))
        self._own = self.sockets.watch(open_engine(url, poolclass=NullPool))
        event.listen(self._own, "do_connect", self._refuse_to_reconnect)
        event.listen(self._own, "close", self._closing)
        self._dialler: int | None = None
        self._grip: _Grip | None = None
        self._spent: list[_Grip] = []
        self._last_pid = 0
        self._commits = self._commits_sent = 0
        self._proved_at_s = self._cut_at_s = 0.0
        self._is_patient = self._was_proven = True
        self._nudging = threading.Lock()
        self._changed = threading.Condition()
        self._over = threading.Event()

    def prepare(self) -> None:
        """Raises CannotStart where the lock would not be one."""
        with self.aside.connect() as connection:
            info = connection.connection.driver_connection.info  # type: ignore[union-attr]
            facts = "SELECT pg_backend_pid(), pg_is_in_recovery(), to_regclass('hubs_legacy')"
            pid, is_replica, has_tables = connection.exec_driver_sql(facts).one()
            require_suitable(connection)
            if pid != info.backend_pid:  # a pooler makes one up
                raise CannotStart(
                    f"{shown(self.url)} is a connection pooler, such as PgBouncer, which cannot keep the hub's lock; "
                    "give the address of PostgreSQL itself."
                )
            if is_replica:
                raise CannotStart(f"{shown(self.url)} is a read-only replica; give the address of the primary.")
            if not has_tables:
                connection.exec_driver_sql(roll.MAKE_TABLES)

    def look(self) -> Look:
        with self.aside.connect() as connection:
            return Look(*connection.exec_driver_sql(_LOOK).one())

    def take(self, seen: Look) -> bool:
        """Begins a term, unless someone has had the lock since `seen`."""
        begin = """
            UPDATE hubs_term SET term = term + 1, holder = :holder, since = now(), grips = grips + 1
            WHERE grips = :grips RETURNING term, since, commits
        """

        def begin_term(connection: Connection) -> bool:
            # The last hub's other transactions must not commit in this term.
            connection.exec_driver_sql(_END_SESSIONS.format(_HOLDERS.format(_FENCE)))
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_FENCE}, {_KEY}::int)")
            if row := connection.execute(text(begin), {"holder": self.holder, "grips": seen.grips}).first():
                self.term, self.since, self._commits = row
            return row is not None

        if taken := self._grab(begin_term):
            for duty in (self._prove, self._nudge, self._watch):
                threading.Thread(target=self._repeat, args=[duty], name="lock", daemon=True).start()
        return taken

    @property
    def is_proven(self) -> bool:
        return self._grip is not None and time.monotonic() - self._proved_at_s < PROOF_S

    @property
    def patience_s(self) -> float:
        """How much longer a proof is waited for."""
        is_hopeless = self._over.is_set() or not self._is_patient
        return 0 if is_hopeless else max(0, self._proved_at_s + PATIENCE_S - time.monotonic())

    def stop_waiting(self) -> None:
        with self._changed:
            self._is_patient = False
            self._changed.notify_all()

    def await_proof(self, since_s: float = 0) -> None:
        if since_s or not self.is_proven:
            with self._changed:
                while not (self.is_proven and self._proved_at_s >= since_s):
                    if not (patience_s := self.patience_s):
                        raise DatabaseAway
                    self._changed.wait(patience_s)

    def connection(self) -> Connection:
        """For one thread: the writer's."""
        while True:
            self._close_spent()
            self.await_proof()
            if grip := self._grip:
                return grip.connection

    def commit(self, connection: Connection) -> None:
        """Raises DatabaseAway only where nothing was committed, and OutcomeUnknown where it cannot find out.

        `pg_xact_status` could not tell, since after a crash the id of a lost transaction is given to another.
        """
        if not connection.exec_driver_sql(_COUNT_COMMIT).rowcount:
            with suppress(DatabaseAway):
                connection.commit()
            return
        number = self._commits_sent = self._commits + 1
        try:
            connection.commit()
        except DatabaseAway:
            try:
                self.connection()  # the old session had to end first, so its commit is settled
            except DatabaseAway as error:
                raise OutcomeUnknown from error
            if self._commits != number:
                raise
        self._commits = number

    def fence(self, connection: Connection) -> None:
        """For a transaction that writes through another session. No term begins until it has ended."""
        self.await_proof()
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock_shared({_FENCE}, {_KEY}::int)")
        if not self._is_own(Look(*connection.exec_driver_sql(_LOOK).one())):
            raise DatabaseAway

    def close(self) -> None:
        """Once nothing writes any more. A standby then need not wait."""
        if self.is_proven and (grip := self._grip):
            with suppress(DatabaseAway, DBAPIError):
                grip.connection.rollback()
                grip.connection.exec_driver_sql("UPDATE hubs_term SET holder = NULL")
                grip.connection.commit()
                grip.connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")  # a close is not waited for
        self._end("It has stopped.")
        self.on_return = lambda: None  # which holds the store, and so the whole fleet
        self._close_spent()
        self.aside.dispose()
        self.sockets.cut()

    def _grab(self, claim: Callable[[Connection], bool]) -> bool:
        asked_at_s, self._dialler = time.monotonic(), threading.get_ident()
        try:
            connection = self._own.connect().execution_options(writes=True)
        finally:
            self._dialler = None
        driver: Any = connection.connection.driver_connection
        try:
            connection.exec_driver_sql(_SETTINGS.format(ms=round(LOCK_TIMEOUT_S * 1000)))
            if connection.scalar(text(f"SELECT pg_try_advisory_lock({_LEAD}, {_KEY}::int)")) and claim(connection):
                connection.commit()
                with self._changed:
                    if not self._over.is_set():
                        self._last_pid, self._commits_sent = driver.info.backend_pid, self._commits
                        self._proved_at_s, self._grip = asked_at_s, _Grip(connection, driver, self._last_pid)
                        self._changed.notify_all()
                        return True
        except BaseException:
            connection.invalidate()
            raise
        connection.invalidate()
        return False

    def _refuse_to_reconnect(self, *_: object) -> None:
        """SQLAlchemy would give a broken connection a new session, which has no lock."""
        if self._dialler != threading.get_ident():
            raise DatabaseAway

    def _closing(self, driver: object, _record: object) -> None:
        self._lose(driver)
        with self._nudging:  # it must not be freed under a nudge
            pass

    def _lose(self, driver: object) -> None:
        with self._changed:
            if self._grip and self._grip.driver is driver:
                self._spent.append(self._grip)
                self._grip = None
                self.sockets.cut(driver)

    def _close_spent(self) -> None:
        while self._spent:
            self._spent.pop().connection.invalidate()

    def _end(self, why: str) -> None:
        with self._changed:
            self.why_over = self.why_over or why
            self._over.set()
            self._lose(self._grip and self._grip.driver)
            self._changed.notify_all()

    def _is_own(self, look: Look) -> bool:
        return (look.term, look.holder, look.pid) == (self.term, self.holder, self._last_pid)

    def _repeat(self, duty: Callable[[], None]) -> None:
        while not self._over.wait(BEAT_S):
            try:
                with suppress(DatabaseAway):
                    duty()
            except Exception:
                logger.exception("The hub cannot look after its lock")

    def _prove(self) -> None:
        """Through another session, since the writer's can be busy with one statement for long."""
        asked_at_s, grip = time.monotonic(), self._grip
        look = self.look()
        if (look.term, look.holder) != (self.term, self.holder):
            self._end("Another hub has taken over.")
        elif grip and self._is_own(look):
            with self._changed:
                self._proved_at_s = asked_at_s
                self._changed.notify_all()
        else:
            self._lose(grip and grip.driver)
            if self._is_own(look):  # the database has not noticed that this session is gone
                with self.aside.connect() as connection:
                    connection.exec_driver_sql(_END_SESSIONS.format(self._last_pid))
            if self._grab(self._go_on):
                logger.warning("The hub has a new connection to its database, and goes on.")
                self.on_return()

    def _go_on(self, connection: Connection) -> bool:
        again = "UPDATE hubs_term SET grips = grips + 1 WHERE term = :term AND holder = :holder RETURNING commits"
        commits = connection.scalar(text(again), {"term": self.term, "holder": self.holder})
        if commits is None:
            self._end("Another hub has taken over.")
        elif commits not in (self._commits, self._commits_sent):
            self._end("The database has gone back to an earlier state.")
        else:
            self._commits = commits
        return not self._over.is_set()

    def _nudge(self) -> None:
        """An empty statement restarts the database's timers, also inside a transaction, and changes nothing."""
        with self._nudging:
            if (grip := self._grip) and grip.driver.lock.acquire(blocking=False):
                try:
                    with suppress(self._own.dialect.loaded_dbapi.Error):
                        grip.driver.pgconn.exec_(b"")
                finally:
                    grip.driver.lock.release()

    def _watch(self) -> None:
        now_s, was_proven = time.monotonic(), self._was_proven
        self._was_proven = self.is_proven
        if was_proven and not self._was_proven:
            logger.warning("The hub has lost its database, and does nothing until that is back.")
        if now_s - max(self._proved_at_s, self._cut_at_s) > LOCK_TIMEOUT_S:
            self._cut_at_s = now_s
            self.sockets.cut()
        if self.has_standby and now_s - self._proved_at_s > GIVE_WAY_S:
            self._end("It has lost the database, and its standby may not have.")

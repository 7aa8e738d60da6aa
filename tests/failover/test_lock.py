"""The lock and the store, with no hub around them."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import event, text

from gpuyard.hub.errors import CannotStart, DatabaseAway
from gpuyard.hub.store import lock as locks
from gpuyard.hub.store.base import Topic
from gpuyard.hub.store.folder import database_url
from gpuyard.hub.store.leading import LeadingStore
from gpuyard.hub.store.lock import Lock
from gpuyard.hub.store.statements import announce
from tests.failover.wire import Wire
from tests.lab import wait_until
from tests.lab.database import new_postgres
from tests.lab.postgres import shared

NOTE = "INSERT INTO hubs_notes VALUES (1)"


@pytest.fixture
def url(monkeypatch):
    monkeypatch.setattr(locks, "BEAT_S", 0.05)
    return new_postgres(empty=True)


@pytest.fixture
def ask(url):
    return lambda statement: shared().ask(statement, url.rpartition("/")[2])


@pytest.fixture
def lock_on(cleanup, tmp_path):
    def make(url, holder):
        lock = cleanup.enter_context(closing(Lock(database_url(tmp_path, url), holder)))
        lock.prepare()
        return lock

    return make


@pytest.fixture
def store_on(cleanup, lock_on):
    def make(url):
        lock = lock_on(url, "one")
        assert lock.take(lock.look())
        store = cleanup.enter_context(closing(LeadingStore(lock)))
        write(store, "CREATE TABLE hubs_notes (n int)")
        return store

    return make


def write(store, statement):
    asyncio.run(store.write(lambda db: db.execute(text(statement))))


def depose(ask, old, new):
    """Behind the back of the old one, which looks at its lock no more."""
    ask(f"SELECT pg_terminate_backend({old.look().pid}, 30000)")
    assert new.take(new.look())


@pytest.fixture
def unaware(url, monkeypatch):
    monkeypatch.setattr(locks, "BEAT_S", 600)
    monkeypatch.setattr(locks, "PROOF_S", 600)
    monkeypatch.setattr(locks, "PATIENCE_S", 0)


@pytest.mark.usefixtures("unaware")
def test_a_hub_that_has_lost_the_lock_and_does_not_know_can_write_in_no_way(url, ask, store_on, lock_on):
    store = store_on(url)
    writing = store.engine.execution_options(writes=True)
    with writing.connect() as under_way:
        under_way.execute(text(NOTE))
        depose(ask, store.lock, lock_on(url, "two"))
        assert store.leads
        with pytest.raises(DatabaseAway):
            under_way.commit()
    for _ in range(2):  # the first can fail for a broken connection alone
        with pytest.raises(DatabaseAway), writing.begin() as beside:
            beside.execute(text(NOTE))
    connection = store.lock.connection()
    with pytest.raises(DatabaseAway):
        write(store, NOTE)
    with pytest.raises(Exception, match="no longer the active hub"):
        connection.execute(text(NOTE))
    assert ask("TABLE hubs_notes") == []


def test_only_one_holds_it_and_a_look_from_before_another_s_turn_does_not_count(url, lock_on):
    one, two = lock_on(url, "one"), lock_on(url, "two")
    early = two.look()
    assert one.take(one.look())
    assert not two.take(two.look())
    one.close()
    assert not two.take(early)
    wait_until(lambda: two.take(two.look()))
    assert (one.term, two.term) == (1, 2)


def test_of_hubs_that_start_at_once_on_an_empty_database_one_gets_it(url, lock_on):
    together = threading.Barrier(3, timeout=30)

    def start(holder):
        together.wait()
        lock = lock_on(url, holder)
        seen = lock.look()
        together.wait()
        return lock.take(seen)

    with ThreadPoolExecutor() as threads:
        assert sorted(threads.map(start, "abc")) == [False, False, True]


@pytest.mark.parametrize("delivers", [True, False], ids=["the answer", "the commit"])
def test_rules_that_share_a_transaction_are_carried_out_once_though_it_loses(url, ask, cleanup, store_on, delivers):
    store, gate = store_on((wire := Wire(cleanup, url)).url), threading.Event()
    wire.cut_at(b"COMMIT", NOTE.encode(), delivers=delivers)

    async def three():
        held = store.write(lambda _: gate.wait(30))
        shared = [store.write_shared(lambda db: db.execute(text(NOTE))) for _ in range(3)]
        await asyncio.gather(held, *shared, asyncio.to_thread(gate.set))

    asyncio.run(three())
    assert (wire.has_cut.is_set(), ask("SELECT count(*), count(DISTINCT xmin::text) FROM hubs_notes")) == (
        True,
        [(3, 1)],
    )


def test_the_lock_goes_with_the_tables_whichever_schema_comes_first_in_a_hub_s_path(url, ask, lock_on):
    ask("CREATE SCHEMA apart AUTHORIZATION gpuyard; CREATE SCHEMA unused AUTHORIZATION gpuyard")
    one = lock_on(url, "one")
    assert one.take(one.look())
    same_tables = lock_on(f"{url}?options=-csearch_path%3Dunused,public", "two")
    assert not same_tables.take(same_tables.look())
    own_tables = lock_on(f"{url}?options=-csearch_path%3Dapart", "three")
    assert own_tables.take(own_tables.look())


def test_memory_hears_of_a_commit_though_the_database_cancels_its_first_reload(url, store_on):
    store, heard = store_on(url), []
    statements = iter(["SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(30)", "TABLE hubs_notes"])
    store.observe(lambda _: heard.extend(store.just_written().execute(text(next(statements)))))
    asyncio.run(store.write(lambda db: (db.execute(text(NOTE)), announce(db, Topic("notes")))))
    assert heard == [(1,)]


def test_a_read_is_tried_again_where_psycopg_sees_the_socket_close_before_libpq(url, store_on):
    store, failures = store_on(url), [psycopg.OperationalError("connection socket closed")]

    @event.listens_for(store.engine, "do_execute")
    def fail_once(cursor, statement, *_):
        if statement == "SELECT 42" and failures:
            cursor.connection.pgconn.send_query(b"SELECT 1")  # so a rollback on it fails too
            raise failures.pop()

    assert store.read_here(lambda db: db.scalar(text("SELECT 42"))) == 42
    assert failures == []


def test_a_hub_that_is_busy_for_longer_than_the_timeout_keeps_the_lock(url, ask, store_on, monkeypatch):
    monkeypatch.setattr(locks, "LOCK_TIMEOUT_S", 2)
    store = store_on(url)

    def slow(db):
        db.execute(text(NOTE))
        time.sleep(2.5)
        db.execute(text("SELECT pg_sleep(2.5)"))

    asyncio.run(store.write(slow))
    assert (ask("TABLE hubs_notes"), store.lock.look().grips) == ([(1,)], 1)


def test_a_database_that_has_gone_back_in_time_ends_the_term(url, ask, store_on):
    store = store_on(url)
    ask("UPDATE hubs_term SET commits = commits - 1")
    ask(f"SELECT pg_terminate_backend({store.lock.look().pid})")
    assert "gone back" in wait_until(lambda: store.lock.why_over)
    with pytest.raises(DatabaseAway):
        write(store, NOTE)


def test_a_hub_that_is_cut_off_gives_way_only_if_it_has_a_standby(url, cleanup, store_on, monkeypatch):
    lock = store_on((wire := Wire(cleanup, url)).url).lock
    monkeypatch.setattr(locks, "GIVE_WAY_S", 0)
    wire.is_open = False
    wire.cut()
    lock._watch()
    assert lock.why_over is None
    lock.has_standby = True
    assert "its standby" in wait_until(lambda: lock.why_over)


def test_a_pooler_is_refused(url, cleanup, lock_on):
    wire = Wire(cleanup, url)
    wire.hides_pids = True
    with pytest.raises(CannotStart, match="is a connection pooler"):
        lock_on(wire.url, "one")

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import select, text
from sqlalchemy.exc import IntegrityError

from gpuyard.hub.ledger.rules import allocate
from gpuyard.hub.ledger.tables import Gpu
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.store.base import Table
from gpuyard.hub.workloads.states import HOLDING, NEXT, Event
from gpuyard.hub.workloads.tables import Attempt


def is_the_ledgers(name, kind, _parents):
    beside = ("history_", "usage_", "search_", "restore_note", "hubs_")
    return kind != "table" or name in Table.metadata.tables or not name.startswith(beside)


def test_the_migrations_make_the_tables_that_the_code_uses(hub):
    with hub.inside.store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": is_the_ledgers})
        assert compare_metadata(context, Table.metadata) == []


def test_the_database_itself_refuses_an_overbooking(hub):
    puppet = hub.server()
    taken = hub.run()["gpu_uuids"]
    other = hub.run()

    def overbook(db):
        allocate(db, db.scalar(select(Attempt.id).where(Attempt.workload_id == other["id"])), puppet.id, taken)

    with pytest.raises(IntegrityError, match="ck_gpus_not_overbooked"):
        hub.write(overbook)
    assert hub.write(lambda db: db.scalars(select(Gpu.allocated)).all()) == [1000, 1000]


def test_a_change_that_cannot_be_logged_is_not_made(hub, database):
    puppet = hub.puppet()
    refuse, allow = {
        "sqlite": ("CREATE TRIGGER t BEFORE INSERT ON log BEGIN SELECT RAISE(FAIL, 'full'); END", "DROP TRIGGER t"),
        "postgresql": ("ALTER TABLE log ADD CONSTRAINT t CHECK (false) NOT VALID", "ALTER TABLE log DROP CONSTRAINT t"),
    }[database]
    hub.write(lambda db: db.execute(text(refuse)))
    assert hub.admin.patch(f"/servers/{puppet.id}", json={"name": "renamed"}).status_code == 500
    hub.write(lambda db: db.execute(text(allow)))
    assert hub.write(lambda db: db.scalar(text("SELECT name FROM servers"))) == "gpu-01"


def test_no_request_of_a_person_frees_a_gpu_and_every_ending_does():
    for state in HOLDING:
        for event, after in NEXT[state].items():
            assert (after in HOLDING) == (event not in (Event.FINISHED, Event.BROKE)), (state, event)
        assert {Event.FINISHED, Event.BROKE} <= set(NEXT[state])


def test_a_failing_rule_does_not_take_those_that_share_its_transaction_with_it(hub):
    store, go_on = hub.inside.store, threading.Event()

    def rule(name):
        def write(db):
            record_event(db, "shared", Target(name=name))
            if name == "bad":
                raise ValueError(name)

        return write

    async def three_at_once():
        blocker = asyncio.ensure_future(store.write(lambda _: go_on.wait(30)))
        writes = asyncio.gather(*(store.write_shared(rule(name)) for name in ("a", "bad", "b")), return_exceptions=True)
        asyncio.get_running_loop().call_soon(go_on.set)
        await blocker
        return await writes

    with ThreadPoolExecutor() as pool:
        outcomes = pool.submit(asyncio.run, three_at_once()).result()
    assert [type(outcome) for outcome in outcomes] == [type(None), ValueError, type(None)]
    assert [entry["target"] for entry in hub.log("shared")] == ["b", "a"]

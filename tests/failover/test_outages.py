"""One hub, whose database goes away."""

import asyncio
import itertools
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuyard.hub.store import lock
from gpuyard.protocol.builds import BuildNews, Outcome, Tail
from gpuyard.protocol.calls import MigModeSet
from gpuyard.protocol.facts import Problem
from tests.failover.wire import Wire
from tests.hub.harness import RunningHub, ok, refused
from tests.hub.test_mig import mig_server, set_mode
from tests.lab import wait_until
from tests.lab.database import new_postgres
from tests.lab.postgres import Postgres
from tests.tasks.story import begin, once, submit


@pytest.fixture(autouse=True)
def quick_beat(monkeypatch):
    monkeypatch.setattr(lock, "BEAT_S", 0.1)


def hub_on(cleanup, folder, database):
    folder.mkdir()
    (folder / "database.url").write_text(database)
    cleanup.callback((hub := RunningHub(folder)).close)
    return hub


@pytest.fixture
def wire(cleanup):
    return Wire(cleanup, new_postgres())


@pytest.fixture
def hub(cleanup, tmp_path, wire):
    return hub_on(cleanup, tmp_path / "hub", wire.url)


def names(hub):
    return sorted(task["name"] for task in ok(hub.admin.get("/tasks?limit=1000"))["items"])


def waiting(hub):
    """As the hub has them in memory."""
    return sorted(waiter.name for waiter in hub.inside.queue.waiters.values())


def is_back(hub):
    return hub.admin.get(f"{hub.url}/healthz").is_success


def test_a_restart_and_a_crash_under_a_stream_of_submissions_lose_none_and_repeat_none(
    cleanup, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(lock, "PATIENCE_S", 600)  # however long a busy machine takes to start PostgreSQL
    postgres = Postgres(cleanup)
    hub = hub_on(cleanup, tmp_path / "hub", postgres.database())
    server, accepted, numbers, enough = hub.server(gpus=1), [], itertools.count(), threading.Event()
    first = submit(hub.admin, name="first")
    order = begin(hub, server, first)

    def stream():
        while not enough.wait(0.02):
            accepted.append(submit(hub.admin, name=f"task-{next(numbers)}")["name"])

    def await_more():
        count = len(accepted)
        wait_until(lambda: len(accepted) > count + 4 or any(each.done() for each in streams))

    with ThreadPoolExecutor() as threads:
        streams = [threads.submit(stream) for _ in range(2)]
        try:
            await_more()
            postgres.restart()
            await_more()
            postgres.kill()
            server.tell(order, "exited", exit_code=7)
            postgres.start()
            await_more()
        finally:
            enough.set()
        assert [each.exception() for each in streams] == [None, None]
    assert names(hub) == sorted(["first", *accepted])
    assert once(hub, first, "failed")["runs"][0]["exit_code"] == 7
    wait_until(lambda: len(waiting(hub)) == len(accepted) - 1, "the next task to get the GPU")
    assert (hub.row(server)["status"], hub.log("server.offline")) == ("online", [])
    assert ok(hub.admin.get("/hubs"))["term"] == 1
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []


@pytest.mark.parametrize(
    ("word", "after", "delivers"),
    [
        (b"COMMIT", b"INSERT INTO tasks", True),
        (b"COMMIT", b"INSERT INTO tasks", False),
        (b"INSERT INTO workloads", b"INSERT INTO tasks", True),
        (b"FROM workloads LEFT OUTER JOIN attempts", b"INSERT INTO tasks", False),
    ],
    ids=["the answer to its commit", "its commit", "its transaction", "the reload after its commit"],
)
def test_a_request_is_carried_out_once_though_the_wire_loses(hub, wire, word, after, delivers):
    hub.server(gpus=1).close()
    wire.cut_at(word, after, delivers=delivers)
    assert submit(hub.admin, name="once")["name"] == "once"
    assert wire.has_cut.is_set()
    assert names(hub) == waiting(hub) == ["once"]


def test_a_rule_that_is_run_again_neither_orders_twice_nor_stands_in_its_own_way(hub, wire):
    server, ordered = mig_server(hub, enabled=False), []
    failed = BuildNews(log=Tail(), outcome=Outcome(problem=Problem(code="failed", detail="It failed.")))
    server.answers |= {"begin-build": ordered.append, "follow-build": lambda _: failed}
    server.answers["set-mig-mode"] = lambda _: MigModeSet(outcome="done")
    wire.cut_at(b"COMMIT", b"INSERT INTO builds", delivers=False)
    ok(hub.admin.post("/own-images", json={"name": "mine", "dockerfile": "FROM busybox"}))
    assert (wire.has_cut.is_set(), len(ordered)) == (True, 1)
    wire.has_cut.clear()
    wire.cut_at(b"COMMIT", b"MIG on for", delivers=False)
    ok(set_mode(hub, server, True))
    assert wire.has_cut.is_set()


def test_a_long_outage_gets_clear_answers_and_a_commit_in_doubt_is_caught_up_with(hub, wire, monkeypatch):
    server = hub.server(gpus=1)
    held = submit(hub.admin, name="holds the GPU")
    order = begin(hub, server, held)
    wire.cut_at(b"COMMIT", b"in doubt", delivers=True, stays_cut=True)
    with ThreadPoolExecutor() as threads, monkeypatch.context() as patch:
        request = {"json": {"image": "busybox", "name": "in doubt"}, "headers": {"Idempotency-Key": "k"}}
        answer = threads.submit(hub.admin.post, "/tasks", **request)
        assert wire.has_cut.wait(30)
        patch.setattr(lock, "PATIENCE_S", 0)
        with hub.inside.candidate.lock._changed:
            hub.inside.candidate.lock._changed.notify_all()
        assert "cannot tell whether" in refused(answer.result(), 503, "outcome-unknown")
        for path in ("/tasks", f"{hub.url}/healthz"):
            refused(hub.admin.get(path), 503, "database-away")
        server.set_gpu(0, name="A GPU that must be stored")
    wire.is_open = True
    wait_until(lambda: waiting(hub) == ["in doubt"])
    ok(hub.admin.post("/tasks", **request))
    assert names(hub) == ["holds the GPU", "in doubt"]
    server.tell(order, "exited", exit_code=0)
    once(hub, held, "succeeded")
    assert hub.log("server.offline") == []


def test_a_hub_that_cannot_prove_its_lock_gives_no_order(hub, wire, monkeypatch):
    server = hub.server()
    link = hub.inside.fleet.get(server.id).link
    wire.is_open = False
    wire.cut()
    monkeypatch.setattr(lock, "PROOF_S", 0.2)
    wait_until(lambda: not hub.inside.store.leads)
    hub.inside.candidate.lock.stop_waiting()
    with pytest.raises(lock.DatabaseAway):
        asyncio.run_coroutine_threadsafe(link.answers(30), hub._loop).result()


def test_a_database_that_goes_silent_is_given_up_and_taken_up_again(hub, wire, monkeypatch):
    with monkeypatch.context() as patch:
        wire.is_silent = True
        patch.setattr(lock, "LOCK_TIMEOUT_S", 0.5)
        patch.setattr(lock, "PATIENCE_S", 1)
        refused(hub.admin.get("/tasks"), 503, "database-away")
    wire.is_silent = False
    wire.cut()
    wait_until(lambda: is_back(hub) and hub.admin.post("/projects", json={"name": "back"}).is_success)

"""A run's start and end are on the hub's clock, however late the hub hears of them."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from gpuyard.hub.quotas.tables import PastUse
from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.tables import Task
from gpuyard.hub.workloads import times
from gpuyard.hub.workloads.tables import Attempt
from gpuyard.protocol.workloads import WorkloadStatus
from tests.hub.harness import ok
from tests.tasks.story import began_ago, begin, once, submit

PLACED = datetime(2025, 1, 1, tzinfo=UTC)
HEARD_S = 600


def at(seconds):
    return PLACED + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("told_s", "ahead_s", "true_s"),
    [
        pytest.param((2, 16), 0, (2, 16), id="right"),
        pytest.param((3602, 3616), 3600, (2, 16), id="ahead"),
        pytest.param((-3598, -3584), -3600, (2, 16), id="behind"),
        pytest.param((3602, 3616), None, (586, 600), id="ahead, and not yet measured"),
        pytest.param((2, 16), 3600, (0, 14), id="set ahead after the end"),
        pytest.param((2, 3616), 3600, (0, 600), id="set ahead during the run"),
        pytest.param((-6e10, 2e11), -2e11, (0, 600), id="absurd"),
    ],
)
def test_a_run_lies_between_its_placing_and_the_news_of_it(monkeypatch, told_s, ahead_s, true_s):
    monkeypatch.setattr(times, "now", lambda: at(HEARD_S))
    told = dict(zip(("started_at", "ended_at"), map(at, told_s), strict=True))
    status = WorkloadStatus(workload_id="w", generation=1, attempt_id="a", phase="exited", **told)
    start = times.start_of(status, ahead_s, PLACED)
    assert (start, times.end_of(status, ahead_s, start)) == tuple(map(at, true_s))


def test_an_end_that_is_heard_a_week_late_adds_neither_time_nor_use_and_is_kept_as_long(hub):
    server = hub.server()
    sweep = submit(hub.admin, "/sweeps", grid={"seed": [1]})
    (task,) = ok(hub.admin.get("/tasks"))["items"]
    order = begin(hub, server, task)
    start = began_ago(hub, order, timedelta(days=7))
    hub.write(lambda db: db.execute(update(Attempt).values(started_at=None)))
    heard_after = now()
    server.tell(order, "exited", exit_code=0, started_at=start, ended_at=start + timedelta(seconds=14))

    ended = once(hub, task, "succeeded")
    started_at, ended_at = (datetime.fromisoformat(ended[name]) for name in ("started_at", "ended_at"))
    assert (ended_at - started_at).total_seconds() == pytest.approx(14, abs=0.01)
    assert ended_at < start + timedelta(days=1)
    assert ended["ended_at"] == ended["runs"][0]["ended_at"] == ok(hub.admin.get(f"/sweeps/{sweep['id']}"))["ended_at"]
    assert hub.write(lambda db: db.scalar(select(PastUse.thousandths))) < 1
    assert hub.write(lambda db: db.scalar(select(Task.ended_at))) >= heard_after


def test_a_task_that_is_cancelled_in_the_pause_before_a_retry_ends_then(hub, monkeypatch):
    monkeypatch.setattr("gpuyard.hub.tasks.life.FIRST_PAUSE_S", 600)
    server, task = hub.server(), submit(hub.admin, retries=1)
    server.tell(begin(hub, server, task), "exited", exit_code=1)
    once(hub, task, "queued")
    before = now()
    ended = ok(hub.admin.post(f"/tasks/{task['id']}/cancel"))
    assert datetime.fromisoformat(ended["runs"][0]["ended_at"]) <= before <= datetime.fromisoformat(ended["ended_at"])

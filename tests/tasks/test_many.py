"""What changes thousands of tasks at once: a sweep's statements, a burst of notices, and the end of their time."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import func, select, update

from gpuyard.hub.log.tables import LogEntry
from gpuyard.hub.results.storage import run_folder
from gpuyard.hub.store.base import now
from gpuyard.hub.store.statements import among
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.tables import Schedule, Sweep, Task
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.protocol.facts import Problem
from tests.alerts.receivers import Mailbox
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.tasks.story import begin, finish, once, submit

OWN = {"number", "id", "name", "wish", "sealed_env", "parameters", "task_id"}


def tasks_of(hub, sweep):
    return ok(hub.admin.get("/tasks", params={"sweep_id": sweep["id"]}))["items"][::-1]


def state_of_all(hub, sweep):
    """The first task is changed as an object and the rest by statements, so this checks that they agree."""

    def shared(row):
        return [getattr(row, column.name) for column in row.__table__.c if column.name not in OWN]

    def read(db):
        tasks = db.scalars(select(Task).where(Task.sweep_id == sweep["id"])).all()
        for task in tasks:
            assert {(run.name, run.wish) for run in task.runs} <= {(task.name, task.wish)}
            assert shared(task) == shared(tasks[0])
            assert list(map(shared, task.runs)) == list(map(shared, tasks[0].runs))
        queued = [run.id for task in tasks for run in task.runs if run.state == "queued"]
        assert [id_ for id_, each in hub.inside.queue.waiters.items() if each.wish.sweep_id == sweep["id"]] == queued
        return tasks[0].state, tasks[0].attempt

    return hub.write(read)


@pytest.mark.on_both_databases
def test_every_task_of_a_sweep_is_held_queued_retried_and_cancelled_as_the_first_is(hub):
    server = hub.server(gpus=1)
    first = submit(hub.admin)
    order = begin(hub, server, first)
    hub.run(wait=True)  # it takes the GPU next, so the sweep stays in the queue
    sweep = submit(hub.admin, "/sweeps", grid={"seed": [1, 2, 3]}, after=[first["id"]], retries=2, priority=-1)
    later = submit(hub.admin, after=[tasks_of(hub, sweep)[2]["id"]])
    assert state_of_all(hub, sweep) == ("held", 0)
    server.tell(order, "exited", exit_code=0)
    once(hub, first, "succeeded")
    assert state_of_all(hub, sweep) == ("queued", 1)

    ok(hub.admin.post(f"/sweeps/{sweep['id']}/cancel"))
    assert state_of_all(hub, sweep) == ("cancelled", 1)
    assert once(hub, later, "cancelled")["reason_code"] == "prerequisite-failed"
    ends = select(LogEntry.target).where(LogEntry.action == "task.cancelled", LogEntry.parent_id == sweep["id"])
    assert hub.write(lambda db: db.scalars(ends).all()) == [task["name"] for task in tasks_of(hub, sweep)]

    hub.write(
        lambda db: db.execute(update(Task).where(Task.sweep_id == sweep["id"]).values(state="failed", failures=3))
    )
    ok(hub.admin.post(f"/sweeps/{sweep['id']}/retry"))
    assert state_of_all(hub, sweep) == ("queued", 2)
    assert [task["env"]["GPUYARD_PARAM_SEED"] for task in tasks_of(hub, sweep)] == ["1", "2", "3"]

    hopeless = submit(hub.admin, "/sweeps", grid={"seed": [1, 2]}, after=[later["id"]])
    assert (state_of_all(hub, hopeless), hopeless["counts"]["cancelled"]) == (("cancelled", 0), 2)
    assert hopeless["ended_at"]


@pytest.mark.parametrize(("failures", "pause_s"), [(4, 16), (50, 600)])
def test_the_pause_before_a_retry_doubles_up_to_a_limit_and_holds_no_gpu(hub, failures, pause_s):
    server, task = hub.server(gpus=1), submit(hub.admin, retries=100)
    hub.write(lambda db: db.execute(update(Task).values(failures=failures)))
    finish(hub, server, task, 1)
    paused = once(hub, task, "queued", attempt=1)
    assert paused["reason"] == f"Its command ended with exit code 1. It is tried again after {pause_s} s."
    assert paused["estimated_start"] > paused["runs"][0]["ended_at"]
    begin(hub, server, submit(hub.admin))
    assert ok(hub.admin.post(f"/tasks/{task['id']}/cancel"))["state"] == "cancelled"


def test_an_owner_is_mailed_every_end_of_a_burst_though_the_page_keeps_few(hub):
    with closing(Mailbox()) as mailbox:
        mailbox.recipient = "admin@example.org"
        [admin] = ok(hub.admin.get("/users"))["items"]
        ok(hub.admin.patch(f"/users/{admin['id']}", json={"email": mailbox.recipient}))
        ok(hub.admin.post("/alert-channels", json={"name": "mail", "url": mailbox.url}))
        ok(hub.admin.patch("/settings/mail", json={"channel": "mail"}))
        names = [submit(hub.admin, name=f"burst-{number}")["name"] for number in range(8)]
        hub.write(lambda db: life.cancel_all(db, Problem(code="stopped", detail="It was stopped.")))
        [mail] = wait_until(lambda: mailbox.mails)
    assert [name for name in names if f"{name}: The task did not" not in mail.get_body().get_content()] == []
    assert [notice["title"] for notice in ok(hub.admin.get("/notices"))["items"]] == names[:2:-1]


@pytest.mark.on_both_databases
def test_old_tasks_are_deleted_with_their_files_once_an_admin_sets_a_limit(hub):
    server = hub.server()
    old, unremoved = submit(hub.admin), submit(hub.admin)
    server.tell(order := begin(hub, server, old), "exited", exit_code=0)
    finish(hub, server, unremoved)
    run = once(hub, old, "succeeded")["runs"][0]
    server.tell(order, "removed", exit_code=0)
    sweep = submit(hub.admin, "/sweeps", grid={"seed": [1, 2]}, gpus=0, start_at="2999-01-01T00:00:00Z")
    ok(hub.admin.post(f"/sweeps/{sweep['id']}/cancel"))
    recent = submit(hub.admin, after=[old["id"]], start_at="2999-01-01T00:00:00Z")
    ok(hub.admin.post(f"/tasks/{recent['id']}/cancel"))
    submit(hub.admin, "/schedules", cron="@daily")
    (folder := run_folder(hub.inside, run["id"])).mkdir(parents=True)

    def age(db):
        db.execute(update(Task).where(Task.id != recent["id"]).values(ended_at=now() - timedelta(days=8)))
        db.execute(update(Sweep).values(ended_at=now() - timedelta(days=8)))
        db.execute(update(Schedule).values(last_task_id=old["id"]))
        return db.scalar(select(Workload.deleted_at).where(Workload.id == run["id"]))

    wait_until(lambda: hub.write(age))
    ok(hub.admin.patch("/settings/task-files", json={"task_days": 7}))
    wait_until(lambda: not folder.exists())
    assert [task["id"] for task in ok(hub.admin.get("/tasks"))["items"]] == [recent["id"], unremoved["id"]]
    assert ok(hub.admin.get("/sweeps"))["items"] == []
    assert ok(hub.admin.get("/schedules"))["items"][0]["last_task_id"] is None
    assert [notice["task_id"] for notice in ok(hub.admin.get("/notices"))["items"]] == [unremoved["id"]]
    assert hub.write(lambda db: db.scalar(select(func.count(Attempt.id)))) == 1


@pytest.mark.on_both_databases
def test_a_query_can_name_more_rows_than_sqlite_takes_parameters(hub):
    ids = [*map(str, range(40_000)), submit(hub.admin)["id"]]
    assert hub.write(lambda db: db.scalars(select(Task.id).where(among(Task.id, ids))).all()) == ids[-1:]

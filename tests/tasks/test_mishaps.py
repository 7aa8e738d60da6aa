"""Tasks whose owner, server or files change under them, and sweeps at their limits."""

import re
from datetime import timedelta

import pytest
from msgspec.structs import replace
from sqlalchemy import event, select

from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.tables import Schedule, Task
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.tasks.story import begin, finish, once, submit
from tests.tasks.test_life import notices


def user_path(hub, username):
    return next(f"/users/{u['id']}" for u in ok(hub.admin.get("/users"))["items"] if u["username"] == username)


def test_waiting_work_does_not_start_while_its_owner_is_a_viewer_or_out_of_its_project(hub):
    server, owner = hub.server(gpus=1), hub.user("member1")
    project = ok(hub.admin.post("/projects", json={"name": "vision-lab", "members": ["member1"]}))
    first, task = submit(hub.admin), submit(owner, project_id=project["id"])
    ok(hub.admin.patch(user_path(hub, "member1"), json={"role": "viewer"}))
    finish(hub, server, first)
    once(hub, first, "succeeded")
    wait_until(lambda: once(hub, task, "queued")["reason_code"] == "owner-barred")
    ok(hub.admin.patch(f"/projects/{project['id']}", json={"members": []}))
    ok(hub.admin.patch(user_path(hub, "member1"), json={"role": "member"}))
    wait_until(lambda: once(hub, task, "queued")["reason_code"] == "left-project")
    ok(hub.admin.patch(f"/projects/{project['id']}", json={"members": ["member1"]}))
    once(hub, task, "starting")


def test_an_owner_is_told_who_cancelled_their_task_and_why_their_schedule_submits_nothing(hub):
    server, owner = hub.server(), hub.user("member1")
    task, _ = submit(owner), submit(owner, "/schedules", cron="@daily", gpus=2)
    run = {"id": begin(hub, server, task).workload_id}
    ok(hub.admin.post(f"/tasks/{task['id']}/cancel"))
    server.tell(server.order(run, "stopped"), "exited", exit_code=143)
    once(hub, task, "cancelled")
    assert notices(owner) == ["The task did not succeed. It was cancelled by admin."]

    ok(hub.admin.patch(user_path(hub, "member1"), json={"quota_gpus": 1}))
    hub.write(lambda db: setattr(db.scalars(select(Schedule)).one(), "next_at", now() - timedelta(days=1)))
    wait_until(
        lambda: notices(owner)[0].startswith("The schedule could not submit its task. The owner's quota is 1 GPU")
    )


def test_a_held_task_fails_once_it_is_released_if_its_server_was_deleted(hub):
    server, gone = hub.server(), hub.server("gpu-02")
    first = submit(hub.admin, server_id=server.id)
    sweep = submit(hub.admin, "/sweeps", grid={"seed": [1]}, server_id=gone.id, after=[first["id"]])
    gone.close()
    hub.await_status(gone, "offline")
    ok(hub.admin.delete(f"/servers/{gone.id}"))
    finish(hub, server, first)
    wait_until(lambda: ok(hub.admin.get(f"/sweeps/{sweep['id']}"))["counts"]["failed"])
    refused(hub.admin.post(f"/sweeps/{sweep['id']}/retry"), 422, "server-gone")


def test_a_sweep_whose_code_has_expired_is_not_retried(hub):
    server = hub.server()
    sweep = submit(hub.admin, "/sweeps", grid={"seed": [1]})
    [task] = ok(hub.admin.get("/tasks"))["items"]
    finish(hub, server, task, 1)
    once(hub, task, "failed")
    hub.write(lambda db: setattr(row := db.scalars(select(Task)).one(), "wish", replace(row.wish, code_id="0" * 64)))
    refused(hub.admin.post(f"/sweeps/{sweep['id']}/retry"), 422, "no-such-code")


def test_the_member_that_failed_first_is_named_though_another_crashed_without_it(hub):
    servers = {each.id: each for each in (hub.server("gpu-01", gpus=1), hub.server("gpu-02", gpus=1))}
    task = submit(hub.admin, servers=2)
    runs = once(hub, task, "starting")["runs"]
    first, second = (servers[run["server_id"]] for run in runs)
    order = first.order(runs[0])
    second.tell(second.order(runs[1]), "exited", exit_code=7)
    first.order(runs[0], "stopped")
    first.tell(order, "exited", exit_code=1)
    assert once(hub, task, "failed")["exit_code"] == 7


def test_a_run_that_was_removed_after_the_hubs_backup_neither_succeeds_nor_awaits_its_log(hub):
    server, task = hub.server(), submit(hub.admin)
    server.tell(replace(begin(hub, server, task), generation=5), "removed")
    assert once(hub, task, "failed")["reason_code"] == "run-removed"
    assert hub.admin.get(f"/tasks/{task['id']}/logs").headers["X-Log-Complete"] == "true"


def test_a_sweep_is_queued_and_cancelled_without_a_query_for_each_run(hub):
    first, asked = submit(hub.admin), []

    @event.listens_for(hub.inside.store.engine, "before_cursor_execute")
    def count(connection, _cursor, statement, *_):
        if connection.get_execution_options().get("writes") and statement.startswith("SELECT"):
            asked.append(statement)

    for after in ([], [first["id"]], [first["id"]]):
        sweep = submit(hub.admin, "/sweeps", grid={"seed": list(range(100))}, after=after)
        if not after:
            assert ok(hub.admin.post(f"/sweeps/{sweep['id']}/cancel"))["counts"]["cancelled"] == 100
    ok(hub.admin.post(f"/tasks/{first['id']}/cancel"))
    assert notices(hub.admin) == ["The sweep has ended: 100 cancelled."] * 2
    assert 0 < len(asked) < 100


def test_a_run_with_all_the_variables_that_a_sweep_allows_can_be_run_again(hub):
    submit(hub.admin, "/sweeps", grid={"seed": [1]}, env={f"V{number}": "" for number in range(500)})
    [task] = ok(hub.admin.get("/tasks"))["items"]
    assert ok(hub.admin.post(f"/tasks/{task['id']}/again"))["env"] == task["env"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"grid": {"seed": list(range(600))}, "command": ["x" * 30_000]}, "more than 16 MiB"),
        ({"grid": {"seed": list(range(2000))}, "after": list("abcdef")}, "at most 5 others"),
        ({"grid": {"lr": [1], "LR": [2]}}, "GPUYARD_PARAM_LR"),
    ],
)
def test_a_sweep_past_a_limit_is_refused_whole(hub, fields, cause):
    assert cause in refused(hub.admin.post("/sweeps", json={"image": "busybox", **fields}), 422, "invalid")
    assert ok(hub.admin.get("/sweeps"))["items"] == []


def test_a_tasks_way_through_the_writer_reads_none_of_those_that_have_ended(hub):
    server, owner, plans = hub.server(), hub.user("member1"), set()

    @event.listens_for(hub.inside.store.engine, "before_cursor_execute")
    def explain(connection, cursor, statement, parameters, *_):
        if connection.get_execution_options().get("writes") and statement.startswith("SELECT"):
            plans.update(row[3] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters).fetchall())

    finish(hub, server, task := submit(owner))
    once(hub, task, "succeeded")
    steps = [step for step in plans if re.match(r"\w+ (tasks|workloads|attempts)", step)]
    assert steps
    assert [step for step in steps if re.search(r"^SCAN|\((owner_id|assigned_server_id)=\?\)", step)] == []


def test_another_member_finds_nothing_of_a_task_a_sweep_or_a_schedule(hub):
    owner, other = hub.user("member1"), hub.user("member2")
    ids = {
        "tasks": submit(owner)["id"],
        "sweeps": submit(owner, "/sweeps", grid={"seed": [1]})["id"],
        "schedules": submit(owner, "/schedules", cron="@daily")["id"],
    }
    for kind, id_ in ids.items():
        assert ok(other.get(f"/{kind}"))["items"] == []
        for line in {
            "tasks": "GET ,GET /logs,GET /logs/search,GET /load,GET /outputs,DELETE /outputs,"
            "POST /outputs/download,POST /outputs/fetch,POST /again,POST /cancel",
            "sweeps": "GET ,POST /cancel,POST /retry,POST /outputs/download",
            "schedules": "DELETE ",
        }[kind].split(","):
            method, rest = line.split(" ")
            refused(other.request(method, f"/{kind}/{id_}{rest}?text=a"), 404, f"no-such-{kind[:-1]}")
    refused(other.post("/tasks", json={"image": "busybox", "after": [ids["tasks"]]}), 422, "no-such-task")

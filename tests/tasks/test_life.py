from datetime import timedelta

import pytest
from sqlalchemy import select

from gpuyard.hub.store.base import now
from gpuyard.hub.tasks.life import RETRY_PAUSE
from gpuyard.hub.tasks.tables import Schedule, Task
from gpuyard.protocol.load import Load, Used
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.tasks.story import began_ago, begin, finish, once, submit


def notices(client):
    return [notice["detail"] for notice in ok(client.get("/notices"))["items"]]


def test_a_task_queues_runs_and_tells_its_owner_and_nobody_else(hub):
    server, owner, other = hub.server(gpus=1), hub.user("member1"), hub.user("member2")
    first, second = submit(owner, env={"SEED": "1"}), submit(owner)
    order = begin(hub, server, first)
    assert (order.spec.env, order.spec.task.task_id) == ({"SEED": "1"}, first["id"])
    wait_until(lambda: once(hub, second, "queued")["reason_code"] == "no-free-gpus")
    assert ok(owner.get("/containers"))["items"] == ok(other.get("/tasks"))["items"] == []
    refused(other.post(f"/tasks/{first['id']}/cancel"), 404, "no-such-task")

    server.tell(order, "exited", exit_code=0)
    finish(hub, server, second, 3)
    assert [once(hub, first, "succeeded")["exit_code"], once(hub, second, "failed")["exit_code"]] == [0, 3]
    assert notices(owner) == ["The task did not succeed. Its command ended with exit code 3.", "The task succeeded."]
    assert [entry["server_name"] for entry in hub.log("task.succeeded")] == ["gpu-01"]
    refused(owner.post(f"/tasks/{first['id']}/cancel"), 409, "wrong-state")
    assert begin(hub, server, ok(owner.post(f"/tasks/{first['id']}/again"))).spec.env == {"SEED": "1"}


def test_what_could_never_fit_is_refused_at_once(hub):
    hub.server(gpus=2)
    for path, more in [("/tasks", {}), ("/sweeps", {"grid": {"seed": [1]}}), ("/schedules", {"cron": "@daily"})]:
        refused(hub.admin.post(path, json={"image": "busybox", "gpus": 3, **more}), 422, "never-fits")
        assert ok(hub.admin.get(path))["items"] == []


def test_a_cancelled_task_holds_its_gpu_until_its_server_confirms(hub):
    server = hub.server(gpus=1)
    running, waiting, last = submit(hub.admin, retries=5), submit(hub.admin), submit(hub.admin)
    run = {"id": begin(hub, server, running).workload_id}
    assert ok(hub.admin.post(f"/tasks/{waiting['id']}/cancel"))["state"] == "cancelled"
    assert ok(hub.admin.post(f"/tasks/{running['id']}/cancel"))["state"] == "cancelling"
    once(hub, last, "queued")
    server.tell(server.order(run, "stopped"), "exited", exit_code=143)
    assert once(hub, running, "cancelled")["attempt"] == 1
    once(hub, last, "starting")
    assert notices(hub.admin) == []


def test_a_failure_is_tried_again_only_as_often_as_was_asked(hub):
    server = hub.server()
    task = submit(hub.admin, retries=1)
    finish(hub, server, task, 1)
    finish(hub, server, task, 2, attempt=2)
    assert [run["exit_code"] for run in once(hub, task, "failed")["runs"]] == [1, 2]


def test_a_task_waits_for_others_and_for_its_time_and_is_cancelled_if_they_fail(hub):
    server = hub.server()
    good, bad = submit(hub.admin), submit(hub.admin)
    after_good, after_both = submit(hub.admin, after=[good["id"]]), submit(hub.admin, after=[good["id"], bad["id"]])
    chained = submit(hub.admin, after=[after_both["id"]])
    soon = now() + timedelta(seconds=1)
    timed, distant = (submit(hub.admin, gpus=0, start_at=at.isoformat()) for at in (soon, soon + timedelta(days=1)))
    assert (after_good["reason_code"], distant["reason_code"]) == ("after-task", "start-time")
    finish(hub, server, good)
    once(hub, after_good, "starting")
    assert once(hub, after_both, "queued")["attempt"] == 0
    finish(hub, server, bad, 1)
    assert once(hub, chained, "cancelled")["reason"].endswith(f"{after_both['name']}, which did not succeed.")
    once(hub, timed, "starting")
    assert (now() >= soon, once(hub, distant, "queued")["attempt"]) == (True, 0)


def test_the_members_of_a_task_start_together_and_fail_together(hub):
    one, two = hub.server("gpu-01", gpus=1), hub.server("gpu-02", gpus=1)
    servers = {one.id: one, two.id: two}
    task = submit(hub.admin, servers=2)
    runs = once(hub, task, "starting")["runs"]
    first, second = (servers[run["server_id"]] for run in runs)
    first.tell(first.order(runs[0]), "running")
    second.tell(second.order(runs[1]), "exited", exit_code=7)
    first.tell(first.order(runs[0], "stopped"), "exited", exit_code=143)
    ended = once(hub, task, "failed")
    assert (ended["exit_code"], ended["reason"]) == (7, "Rank 1: Its command ended with exit code 7.")


def test_a_finished_task_says_what_to_ask_for_next_time(hub):
    server = hub.server()
    task = submit(hub.admin, gpus=2, memory_mib=32768)
    load = Load(cpus=7, memory_mib=3000, gpu_percent=45, gpu_memory_mib=30_000)
    began_ago(hub, order := begin(hub, server, task), timedelta(minutes=20))
    server.tell(order, "exited", exit_code=0, used=Used(mean=load, peak=load, busy_gpus=1))
    advice = {each["field"]: each["value"] for each in once(hub, task, "succeeded")["advice"]}
    assert advice == {"gpus": 1, "memory_mib": 4096, "time_limit_s": 2100}

    finish(hub, server, brief := submit(hub.admin))
    assert "too short to tell" in once(hub, brief, "succeeded")["no_advice"]


def test_a_sweep_is_one_object_whose_failed_runs_can_be_retried(hub):
    server = hub.server(gpus=4)
    command = ["sh", "-c", "train --lr {lr} --amp={amp} ${lr} {other}"]
    sweep = submit(
        hub.admin, "/sweeps", name="tune", command=command, grid={"lr": [0.1, "1e-3"]}, tasks=[{"amp": True}]
    )
    second, first = ok(hub.admin.get("/tasks", params={"sweep_id": sweep["id"]}))["items"]
    assert (second["name"], second["command"][2]) == ("tune-2", "train --lr 1e-3 --amp=true ${lr} {other}")
    assert first["env"] == {"GPUYARD_PARAM_AMP": "true", "GPUYARD_PARAM_LR": "0.1"}
    finish(hub, server, first)
    finish(hub, server, second, 1)
    assert wait_until(lambda: notices(hub.admin))[0].count("1 ") == 2

    assert ok(hub.admin.post(f"/sweeps/{sweep['id']}/retry"))["ended_at"] is None
    run = {"id": begin(hub, server, second, attempt=2).workload_id}
    ok(hub.admin.post(f"/sweeps/{sweep['id']}/cancel"))
    server.tell(server.order(run, "stopped"), "exited", exit_code=143)
    once(hub, second, "cancelled")
    counts = ok(hub.admin.get(f"/sweeps/{sweep['id']}"))["counts"]
    assert counts == {"queued": 0, "running": 0, "succeeded": 1, "failed": 0, "cancelled": 1}


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        ("/sweeps", {"grid": {name: list(range(13)) for name in "abc"}}, "makes 2,197 tasks"),
        ("/sweeps", {"tasks": [{"lr": 1}, {"rl": 2}]}, "tasks 1 and 2 differ in lr"),
        ("/schedules", {"cron": "61 * * * *"}, "bad minute"),
        ("/schedules", {"cron": "* * * * *", "time_zone": "../Paris"}, "name of a time zone"),
    ],
)
def test_a_bad_sweep_or_schedule_is_refused_whole(hub, path, fields, cause):
    assert cause in refused(hub.admin.post(path, json={"image": "busybox", **fields}), 422, "invalid")
    assert ok(hub.admin.get("/tasks"))["items"] == []


def test_a_schedule_submits_at_its_turn_and_skips_while_the_last_one_runs(hub):
    hub.server()
    schedule = submit(hub.admin, "/schedules", cron="30 2 * * *", time_zone="Asia/Taipei", env={"KEY": "secret"})
    assert schedule["next_at"].endswith(("T18:30:00Z", "T02:30:00+08:00"))

    def turn(condition):
        hub.write(lambda db: setattr(db.scalars(select(Schedule)).one(), "next_at", now() - timedelta(days=3)))
        return wait_until(lambda: ok(hub.admin.get("/schedules"))["items"][0][condition])

    task_id = turn("last_task_id")
    assert turn("problem") == "Its last task had not ended, so this turn was skipped."
    [task] = ok(hub.admin.get("/tasks"))["items"]
    assert (task["id"], task["env"], task["schedule_id"]) == (task_id, {"KEY": "secret"}, schedule["id"])
    assert ok(hub.admin.patch(f"/schedules/{schedule['id']}", json={"paused": True}))["next_at"] is None


def test_a_retry_does_not_wait_for_a_clock_that_was_put_back(hub):
    server = hub.server(gpus=1)
    task = submit(hub.admin, start_at=(now() + timedelta(days=1)).isoformat())

    def pause_as_before_the_step(db):
        row = db.scalars(select(Task)).one()
        row.reason_code, row.start_at, row.retry_at = RETRY_PAUSE, None, now() + timedelta(hours=10)

    hub.write(pause_as_before_the_step)
    assert begin(hub, server, task).spec.task.task_id == task["id"]

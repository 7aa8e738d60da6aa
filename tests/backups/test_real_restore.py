"""A day's work on a real agent and engine, and then the morning's backup in an empty folder."""

import shutil

from tests.backups.accounting import is_accounted_for
from tests.hub.harness import ok
from tests.lab import BUSYBOX, gpuyard, wait_until
from tests.tasks.story import once, submit


def test_after_an_old_backup_nothing_finished_runs_again_and_newer_work_is_adopted(real, tmp_path):
    hub, engine, file = real.hub, real.server.engine, tmp_path / "backup.zip"
    blocker = real.running(gpus=2)
    waited = submit(hub.admin, image=BUSYBOX, command=["sh", "-c", "echo once; exit 7"])
    done = gpuyard("backup", "--data", hub.data, file)
    assert done.returncode == 0, done.stderr

    ok(hub.admin.delete(f"/containers/{blocker['id']}"))
    once(hub, waited, "failed")
    member = hub.user("member1")
    newer = real.running(member, name="thesis", gpus=1, env={"SEED": "7"})
    script = "echo before; trap 'echo after; exit 0' USR1; sleep 600 & wait"
    newer_task = submit(member, image=BUSYBOX, command=["sh", "-c", script])
    once(hub, newer_task, "running")
    wait_until(lambda: hub.admin.get(f"/tasks/{newer_task['id']}/logs").text == "before\n")
    wait_until(lambda: len(engine.docker("ps", "-aq").split()) == 2, "the finished ones to be removed")
    on_engine = engine.docker("ps", "-aq", "--no-trunc").split()
    assert [path.name for path in hub.data.iterdir() if not is_accounted_for(path.name)] == []

    with real.hub_away():
        shutil.rmtree(hub.data)
        done = gpuyard("restore", "--data", hub.data, file)
        assert done.returncode == 0, done.stderr
    wait_until(lambda: not ok(hub.admin.get("/restore"))["holding"], "the hold to end by itself", timeout_s=60)

    ended = once(hub, waited, "failed", attempt=1)
    assert (ended["exit_code"], hub.log("task.starting")) == (7, [])
    (adopted,) = ok(hub.admin.get("/containers"))["items"]
    same = ("id", "name", "owner", "state", "gpu_uuids", "docker_id", "env")
    assert [adopted[field] for field in same] == [newer[field] for field in same]
    assert engine.docker("ps", "-q", "--no-trunc").split() == on_engine
    assert [gpu["availability"] for gpu in hub.row(real.server)["gpus"]] == ["allocated"] * 2

    engine.docker("kill", "--signal", "USR1", next(each for each in on_engine if each != newer["docker_id"]))
    once(hub, newer_task, "succeeded")
    wait_until(lambda: hub.admin.get(f"/tasks/{newer_task['id']}/logs").text == "before\nafter\n")
    for action, state in (("stop", "stopped"), ("start", "running")):
        ok(hub.admin.post(f"/containers/{newer['id']}/{action}"))
        hub.await_state(newer, state)

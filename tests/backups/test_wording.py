"""What people are told after a restore."""

from gpuyard.hub.backups.hold import ALERT_AFTER, Hold
from gpuyard.hub.store.base import now
from tests.backups.story import back_up, come_back, go_back, run_to_its_end, set_maintenance, witness
from tests.hub.harness import ok
from tests.signin.steps import cli
from tests.tasks.command import gpuyard
from tests.tasks.story import begin, once, placed, submit


def test_the_safe_step_comes_first_and_no_old_success_is_news(hub, tmp_path):
    def run(task, exit_code):
        run_to_its_end(server, begin(hub, server, task), exit_code, started_at=now())
        once(hub, task, "failed" if exit_code else "succeeded")

    def news():
        return sorted(each["title"] for each in ok(hub.admin.get("/notices"))["items"] if each["code"] == "task-ended")

    server = witness(hub)
    run(submit(hub.admin, name="before"), 0)
    set_maintenance(hub, "cordoned", server)
    good, bad, unborn = (submit(hub.admin, name=name) for name in ("good", "bad", "unborn"))
    file = back_up(hub)
    set_maintenance(hub, "open", server)
    run(good, 0)
    run(bad, 1)
    [order] = placed(hub, [server], unborn)
    ok(hub.admin.post(f"/tasks/{unborn['id']}/cancel"))
    run_to_its_end(server, server.order({"id": order.workload_id}, "stopped"), None)
    once(hub, unborn, "cancelled")
    assert news() == ["bad", "before", "good"]

    go_back(hub, file, server, afresh=True)
    what, safe, risky = cli(hub, "backups held", hub.admin).stdout.splitlines()
    assert "new work that needs a first home" in what
    assert safe == "Waiting for gpu-01. Power it on, or delete it if it is gone for good."
    assert "backups release" in risky
    assert hub.inside.service(Hold).trouble(now() + 2 * ALERT_AFTER).cure.startswith("Power it on")
    come_back(hub, server)
    once(hub, good, "succeeded")
    once(hub, bad, "failed")
    once(hub, unborn, "cancelled")
    assert news() == ["bad", "unborn"]
    assert "Its log is lost" in gpuyard(hub, "tasks logs good").stderr
    assert "lost, as the hub was restored" in gpuyard(hub, f"tasks outputs good {tmp_path}/out", 1).stderr
    assert gpuyard(hub, "tasks logs before").output == ""
    assert "lost" not in gpuyard(hub, "tasks logs unborn").output

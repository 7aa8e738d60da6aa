"""What a restored hub says of the runs that it missed."""

from datetime import datetime

from msgspec.structs import replace

from gpuyard.hub.store.base import now
from gpuyard.protocol.results import Left
from tests.backups.story import back_up, come_back, go_back, set_maintenance, witness
from tests.hub.harness import ok
from tests.tasks.story import begin, once, submit


def test_adopted_work_has_its_own_times_and_a_task_says_why_it_has_none_yet(hub):
    server = witness(hub)
    set_maintenance(hub, "cordoned", server)
    task = submit(hub.admin)
    file = back_up(hub)
    set_maintenance(hub, "open", server)
    order, start = begin(hub, server, task), now()
    container = hub.run(gpus=1)
    server.tell(server.order(container), "running", started_at=now())
    hub.await_state(container, "running")
    server.tell(order, "exited", exit_code=0, left=Left(), started_at=start, ended_at=now())
    once(hub, task, "succeeded")

    go_back(hub, file, server)
    assert once(hub, task, "succeeded")["reason_code"] == "ended-before-restore"
    assert "No server has told" in ok(hub.admin.get(f"/tasks/{task['id']}/outputs"))["problem"]
    come_back(hub, server)
    told = once(hub, task, "succeeded")
    assert (told["reason"], told["server_name"], told["ended_at"]) == (None, server.name, told["runs"][0]["ended_at"])
    adopted = hub.await_state(container, "running")
    assert datetime.fromisoformat(adopted["created_at"]) <= datetime.fromisoformat(adopted["started_at"])


def test_a_task_that_ran_again_after_the_wait_was_stopped_logs_its_first_run(hub):
    here, absent = witness(hub, "here"), witness(hub, "absent")
    set_maintenance(hub, "cordoned", here, absent)
    task = submit(hub.admin, home=False)
    file = back_up(hub)
    set_maintenance(hub, "open", absent)
    order = begin(hub, absent, task)
    absent.tell(order, "removed", exit_code=3, started_at=now(), ended_at=now())

    go_back(hub, file, here, absent, afresh=True)
    set_maintenance(hub, "open", here)
    come_back(hub, here)
    ok(hub.admin.post("/restore/release"))
    begin(hub, here, task)
    recall = absent.answers["recall"]  # it tells of the run on two pages
    absent.answers["recall"] = lambda request: replace(recall(request), next=None if request["after"] else "more")
    come_back(hub, absent)
    (entry,) = hub.log("task.ran-twice")
    assert entry["target_id"] == task["id"]
    assert "also ran on absent" in entry["detail"]
    assert "exit code 3" in entry["detail"]
    assert once(hub, task, "running")["server_name"] == "here"

from datetime import timedelta

import pytest
from sqlalchemy import select, update

from gpuyard.hub.queue import commit
from gpuyard.hub.queue.decision import decide
from gpuyard.hub.queue.requests import waiter_of
from gpuyard.hub.queue.situation import Situations
from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.protocol.facts import ImageFacts
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.queue.story import new_orders, queue, set_quota, waiting_for
from tests.tasks.story import begin, finish, once, submit


def test_after_one_person_queues_500_runs_a_newcomer_gets_the_next_free_gpu(hub):
    server, eager, newcomer = hub.server(gpus=2), hub.user("member1"), hub.user("member2")
    submit(eager, "/sweeps", grid={"seed": list(range(500))})
    first, _ = new_orders(server, 2)
    task = submit(newcomer)
    waiting_for(hub, task, "no-free-gpus")
    line = queue(newcomer, limit=2)
    assert [(each["owner"], each["mine"]) for each in line["waiting"]] == [("member2", True), ("member1", False)]
    assert line["waiting_count"] == 499

    server.tell(first, "exited", exit_code=0)
    assert once(hub, task, "starting")["gpu_uuids"] == list(first.spec.gpu_uuids)


def test_past_use_survives_a_restart_and_decides_the_next_turn(hub):
    server, heavy, light = hub.server(gpus=1), hub.user("member1"), hub.user("member2")
    ok(hub.admin.patch("/settings/queue", json={"half_life_hours": 10}))
    past = submit(heavy)
    order = begin(hub, server, past)
    hub.write(lambda db: db.execute(update(Attempt).values(placed_at=now() - timedelta(hours=10))))
    server.tell(order, "exited", exit_code=0)
    blocker = submit(hub.admin)
    order = begin(hub, server, blocker)
    earlier, later = submit(heavy), submit(light)

    hub.stop()
    hub.start()
    server.connect()
    use = {user["name"]: user["recent_gpus"] for user in queue(hub.admin)["users"]}
    assert (use["member1"], use["member2"]) == (pytest.approx(0.5, abs=0.01), 0)
    server.tell(order, "exited", exit_code=0)
    once(hub, later, "starting")
    once(hub, earlier, "queued")


def test_a_quota_holds_tasks_and_containers_back_until_it_is_raised(hub):
    hub.server(gpus=4)
    member = hub.user("member1")
    ok(hub.admin.patch("/settings/queue", json={"user_quota_gpus": 1.5}))
    hub.run(member)
    hub.run(member, gpu_share=0.5)
    assert "1.5 GPUs" in refused(member.post("/containers", json={"image": "busybox"}), 409, "user-quota")
    detail = refused(member.post("/tasks", json={"image": "busybox", "gpus": 2}), 422, "over-quota")
    assert detail.endswith("The nearest that could start is 1 GPU.")
    task = submit(member)
    waiting_for(hub, task, "user-quota")

    assert set_quota(hub, member, 2.5)["quota_gpus"] == 2.5
    once(hub, task, "starting")
    assert set_quota(hub, member, None)["quota_gpus"] is None
    assert [(user["gpus"], user["quota_gpus"]) for user in queue(member)["users"]] == [(2.5, 1.5)]


def test_a_projects_members_share_its_quota(hub):
    hub.server(gpus=4)
    one, other = hub.user("member1"), hub.user("member2")
    project = ok(hub.admin.post("/projects", json={"name": "lab", "members": ["member1", "member2"], "quota_gpus": 2}))
    hub.run(one, gpus=2, project_id=project["id"])
    task = submit(other, project_id=project["id"])
    waiting_for(hub, task, "project-quota")
    assert [(each["gpus"], each["quota_gpus"], each["waiting"]) for each in queue(one)["projects"]] == [(2, 2, 1)]

    assert ok(hub.admin.patch(f"/projects/{project['id']}", json={"name": "vision-lab"}))["quota_gpus"] == 2
    ok(hub.admin.patch(f"/projects/{project['id']}", json={"quota_gpus": None}))
    once(hub, task, "starting")


def test_a_task_on_borrowed_quota_gets_its_grace_period_and_is_queued_again(hub):
    server, borrower, owner = hub.server(gpus=2), hub.user("member1"), hub.user("member2")
    ok(hub.admin.patch("/settings/queue", json={"user_quota_gpus": 1, "grace_s": 45}))
    within = submit(borrower, preemptible=True)
    begin(hub, server, within)
    beyond = submit(borrower, preemptible=True)
    borrowed = begin(hub, server, beyond)

    claim = submit(owner)
    stop = server.order({"id": borrowed.workload_id}, "stopped")
    assert stop.grace_s == 45
    notice = ok(borrower.get("/notices"))["items"][0]
    assert "45 s" in notice["detail"]
    assert (notice["task_id"], notice["container_id"]) == (beyond["id"], None)
    ok(borrower.delete(f"/notices/{notice['id']}"))
    assert hub.log("notice.dismiss")[0]["target_id"] == beyond["id"]
    waiting_for(hub, claim, "room-coming")
    server.tell(stop, "exited", exit_code=0)
    once(hub, beyond, "queued", attempt=2)
    finish(hub, server, claim)
    begin(hub, server, beyond, attempt=2)
    once(hub, within, "running", attempt=1)


def test_a_container_takes_back_borrowed_room_and_the_borrowing_one_waits_for_it(hub):
    server, borrower, owner = hub.server(gpus=1), hub.user("member1"), hub.user("member2")
    set_quota(hub, borrower, 0)
    borrowed = hub.running(server, borrower, preemptible=True)
    claim = hub.run(owner)
    assert (claim["state"], claim["reason_code"]) == ("queued", "room-coming")

    server.tell(server.order(borrowed, "stopped"), "exited", exit_code=143)
    server.tell(server.order(claim), "running")
    hub.await_state(borrowed, "queued")
    server.tell(server.order(claim), "exited", exit_code=0)
    hub.await_state(borrowed, "starting")


def test_work_that_is_not_preemptible_is_never_stopped(hub):
    server, over, other = hub.server(gpus=1), hub.user("member1"), hub.user("member2")
    running = submit(over)
    order = begin(hub, server, running)
    set_quota(hub, over, 0)
    waiting_for(hub, submit(other), "no-free-gpus")
    waiting_for(hub, submit(hub.admin, urgent=True), "no-free-gpus")
    assert server.orders[order.workload_id].want == "running"


def test_a_sweep_runs_no_more_at_once_than_its_cap(hub):
    server = hub.server(gpus=4)
    submit(hub.admin, "/sweeps", grid={"seed": [1, 2, 3, 4]}, max_running=2)
    first, second = new_orders(server, 2)
    wait_until(lambda: [each["reason_code"] for each in queue(hub.admin)["waiting"]] == ["sweep-cap"] * 2)
    server.tell(second, "running")
    server.tell(first, "exited", exit_code=0)
    new_orders(server, 1)
    assert queue(hub.admin)["waiting_count"] == 1


def test_backfill_takes_only_what_ends_before_the_head_could_start_and_needs_no_pull(hub):
    server, big, small = hub.server(gpus=2), hub.user("member1"), hub.user("member2")
    image = ImageFacts(id="sha256:1", tags=("busybox:latest",), size_bytes=1)
    server.set_inventory(images=(image,))
    server.answers["pull-image"] = lambda _: {"ended": True}
    begin(hub, server, submit(small, time_limit_s=500))
    head = submit(big, gpus=2)
    waiting_for(hub, head, "no-free-gpus")
    for fields in ({}, {"time_limit_s": 495}, {"time_limit_s": 60, "image": "alpine"}):
        waiting_for(hub, submit(small, **fields), "held-for-another")
    once(hub, submit(small, time_limit_s=60), "starting")


def test_cancelling_the_head_frees_the_room_that_was_kept_for_it(hub):
    server, big, small = hub.server(gpus=2), hub.user("member1"), hub.user("member2")
    begin(hub, server, submit(small))
    head = submit(big, gpus=2)
    behind = submit(small)
    waiting_for(hub, behind, "held-for-another")
    ok(big.post(f"/tasks/{head['id']}/cancel"))
    once(hub, behind, "starting")


def test_a_start_whose_gpu_went_while_it_was_planned_is_not_committed(hub):
    server = hub.server(gpus=1)
    container = hub.run()
    server.tell(server.order(container), "exited", exit_code=0)
    hub.await_state(container, "stopped")
    row = select(Workload).where(Workload.id == container["id"])
    waiter = hub.write(lambda db: waiter_of(db.scalar(row)))
    decision = decide(hub.inside.service(Situations).now(waiter), with_forecast=False)
    assert container["id"] in decision.plan.starts
    server.set_gpu(0, memory_used_mib=20_000)
    wait_until(lambda: ok(hub.admin.get("/overview"))["gpu_counts"]["outside"])

    def start(db):
        db.scalar(row).state = "queued"
        return commit.start_some(db, hub.inside.fleet, decision, [container["id"]])

    assert hub.write(start) == {container["id"]: commit.ROOM_CHANGED}

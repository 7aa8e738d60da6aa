"""Work in a pool, from the request to the last object that goes."""

import asyncio
import threading

import pytest

from gpuyard.hub.pools.acting import Performer
from gpuyard.hub.usage.tally import ALLOCATED, USE_UNKNOWN, tally_of
from tests.hub.harness import ok, refused
from tests.images.local import ONLY_ON, await_reason, give_image
from tests.lab import wait_until
from tests.lab.control_plane import Refused
from tests.pools.site import name_of
from tests.queue.story import set_quota

GPUS = "requests.nvidia.com/gpu"


def test_tasks_run_as_jobs_in_the_queues_order_and_leave_nothing_behind(site):
    site.add("n1")
    first, pod = site.running(gpus=2, env={"TOKEN": "s3cret"})
    assert (first["server_name"], first["assigned_pool_id"], first["pool_name"]) == ("n1", site.pool["id"], "k8s")
    assert pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "2"
    assert "s3cret" not in str(site.cluster.list("jobs"))
    assert [gpu["owners"] for gpu in site.node("n1")["gpus"]] == [["admin"], ["admin"]]

    low, high = site.submit(gpus=2), site.submit(gpus=2, priority=5)
    site.until(low, "queued", reason_code="no-free-gpus")
    assert len(site.cluster.list("jobs")) == 1  # what waits, waits in gpuyard
    site.kubelet.end(pod, 0)
    assert site.until(first, "succeeded")["exit_code"] == 0
    site.until(high, "running")
    assert site.now(low)["state"] == "queued"
    site.kubelet.end(site.pods(high)[0], 3)
    assert site.until(high, "failed")["reason"] == "Its command ended with exit code 3."
    site.until(low, "running")
    ok(site.hub.admin.post(f"/tasks/{low['id']}/cancel"))
    site.until(low, "cancelled")
    site.await_nothing_left()
    assert len(site.kubelet.started) == 3
    ok(site.hub.admin.delete(f"/pools/{site.pool['id']}"))
    site.cluster.await_use_of("jobs", "create patch delete")
    site.cluster.await_use_of("secrets", "create")
    site.cluster.await_use_of("configmaps", "list create patch delete")


def test_a_container_is_a_pod_that_stops_starts_anywhere_in_its_pool_and_goes(site):
    site.add("n1", "n2", gpus=1)
    admin, container = site.hub.admin, site.hub.run()
    path, first = f"/containers/{container['id']}", site.until(container, "running")
    assert [mount["kind"] for mount in first["mounts"]] == ["home"]
    assert len(site.cluster.list("persistentvolumeclaims")) == 1
    assert "can be saved" in refused(admin.post(f"{path}/save", json={"name": "mine"}), 409, "needs-an-agent")
    ok(admin.post(f"{path}/stop"))
    assert site.until(container, "stopped")["reason"] is None
    assert "k8s still has" in refused(admin.delete(f"/pools/{site.pool['id']}"), 409, "pool-has-work")

    site.cluster.delete("nodes", first["server_name"])
    wait_until(lambda: site.node(first["server_name"]) is None)
    ok(admin.post(f"{path}/start"))
    assert site.until(container, "running")["server_name"] != first["server_name"]
    site.kubelet.end(site.cluster.bound_pods(1)[0], 0)
    assert site.until(container, "stopped")["reason_code"] == "finished"
    ok(admin.post(f"{path}/start"))
    site.until(container, "running")
    wait_until(lambda: len(site.cluster.list("pods")) == 1, "the ended pod to go")
    ok(admin.delete(path))
    wait_until(lambda: admin.get(path).status_code == 404)
    site.await_nothing_left()

    ok(admin.delete(f"/pools/{site.pool['id']}"))
    assert site.hub.servers() == []
    assert len(site.cluster.list("persistentvolumeclaims")) == 1
    site.cluster.await_use_of("pods", "create patch delete")
    site.cluster.await_use_of("persistentvolumeclaims", "get create")


def test_a_task_on_several_servers_is_one_indexed_job_whose_members_fail_together(site):
    site.add("n1", "n2", "n3")
    task, _ = site.running(servers=3, gpus=2, retries=1)
    [job], pods = site.cluster.list("jobs"), site.pods(task, 3)
    assert job["spec"]["completionMode"] == "Indexed"
    site.cluster.await_use_of("services", "create")
    assert [run["server_name"] for run in task["runs"]] == [pod["spec"]["nodeName"] for pod in pods]
    site.kubelet.run_out_of_memory(pods[1])
    site.until(task, "running", attempt=2)
    assert "Rank 1: It ran out of memory" in site.hub.log("task.requeued")[0]["detail"]
    for pod in site.pods(task, 3, attempt=2):
        site.kubelet.end(pod, 0)
    site.until(task, "succeeded")
    site.await_nothing_left()


def test_the_ledger_follows_a_pod_to_the_node_that_kubernetes_chose(site):
    site.kubelet.add_node("n1", gpus=1, taints=[{"key": "rather-not", "effect": "PreferNoSchedule"}])
    site.add("n2")
    task, pod = site.running()  # gpuyard packs it into n1, and the taint outweighs that wish
    preferred = pod["spec"]["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    assert preferred[0]["preference"]["matchFields"][0]["values"] == ["n1"]
    assert task["server_name"] == pod["spec"]["nodeName"] == "n2"
    site.await_slots("n1", "free")
    site.await_slots("n2", "allocated", "free")

    ok(site.hub.admin.put(f"/servers/{site.node('n2')['id']}/maintenance", json={"state": "cordoned"}))
    assert site.running()[1]["spec"]["nodeName"] == "n1"


def test_work_that_has_no_node_yet_makes_way_in_the_ledger_for_a_pod_that_is_bound(site):
    site.add("n1", "n2", gpus=1, schedule_limit_s=3600)
    release, held = Performer._release, []

    async def hold_back(self, uid):
        held.append(self)
        await asyncio.to_thread(lambda: wait_until(lambda: len(held) == 2))
        if self._unit.first.spec.name == "second":
            await asyncio.to_thread(may_go.wait)
        await release(self, uid)

    may_go = threading.Event()
    site.cluster.patch("nodes", "n1", {"spec": {"taints": [{"key": "rather-not", "effect": "PreferNoSchedule"}]}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Performer, "_release", hold_back)
        first = site.until(site.submit(name="first"), "starting", server_name="n1")
        second = site.submit(name="second")
        try:
            site.until(first, "running", server_name="n2")
            site.until(second, "starting", server_name="n1")
        finally:
            may_go.set()
    site.until(second, "running", server_name="n1")
    assert site.slots("n1") == site.slots("n2") == ["allocated"]
    node = site.hub.inside.fleet.get(site.node("n1")["id"])
    [(account, figures)] = tally_of(node, node.heard_at).items()
    assert (account.model, figures[ALLOCATED], figures[USE_UNKNOWN]) == ("NVIDIA A100-SXM4-80GB", 1, 1)


def test_work_with_no_gpu_can_run_on_a_node_that_has_none_which_is_a_server_meanwhile(site):
    site.kubelet.add_node("n1", taints=[{"key": "rather-not", "effect": "PreferNoSchedule"}])
    site.kubelet.add_node("cpu", gpus=0)
    task, pod = site.add().running(gpus=0)
    assert site.until(task, server_name="cpu")["gpu_uuids"] == []
    assert site.node("cpu")["closed"] == "cpu has no GPUs."
    site.kubelet.end(pod, 0)
    wait_until(lambda: site.node("cpu") is None)
    assert site.now(task)["state"] == "succeeded"


def test_one_quota_and_one_queue_span_an_agent_and_a_pool(site):
    site.add("n1")
    agent, user1 = site.hub.server(gpus=1), site.hub.user("user1")
    set_quota(site.hub, user1, 2)
    named, pod = site.running(user1, pool_id=site.pool["id"])
    assert site.until(site.submit(user1), "starting")["assigned_server_id"] == agent.id
    third = site.until(site.submit(user1, home=False), "queued", reason_code="user-quota")
    at_home = site.submit(user1)  # on the agents' shared disk
    for_agents = site.until(site.submit(pool_id="agents"), "queued", reason_code="no-free-gpus")
    site.kubelet.end(pod, 0)
    assert site.until(third, "running")["server_name"] == "n1"
    assert site.now(for_agents)["state"] == "queued"
    assert site.now(named)["pool_id"] == site.pool["id"]
    set_quota(site.hub, user1, None)
    assert "the pool that has the owner's home" in site.until(at_home, "queued", reason_code="no-free-gpus")["reason"]


def test_a_task_whose_image_is_only_on_an_agents_server_leaves_the_pool_and_waits_for_that(site):
    site.add("n1")
    site.kubelet.on_bound = site.kubelet.fail_pull
    give_image(site.hub, holder := site.hub.server("holder", gpus=1))
    holder.order(site.hub.run(home=False, server_id=holder.id))
    task = site.submit(image="mine", home=False)
    await_reason(site.hub, f"/tasks/{task['id']}", ONLY_ON)


def test_a_time_limit_and_a_preemption_delete_the_pod_with_their_grace(site):
    site.add("n1", gpus=1)
    limited = site.submit(time_limit_s=1)
    assert site.until(limited, "failed")["reason_code"] == "time-limit"

    user1, site.kubelet.on_deleted = site.hub.user("user1"), None
    set_quota(site.hub, user1, 0)
    borrower, pod = site.running(user1, preemptible=True)
    owner = site.submit()
    wait_until(lambda: site.cluster.get("pods", name_of(pod))["metadata"].get("deletionGracePeriodSeconds") == 60)
    assert site.now(owner)["state"] == "queued"  # until the node confirms the end
    site.kubelet.confirm_deletion(pod)
    site.until(owner, "running")
    site.until(borrower, "queued", attempt=2)


def test_a_mig_instance_is_asked_for_by_its_resource(site):
    site.kubelet.add_node("n1", gpus=1, **{"nvidia.com/mig-1g.10gb": "2"})
    site.add()
    site.cluster.add_foreign_pod("theirs", "n1", gpus=1)
    site.await_slots("n1", "outside", "mig", "mig")
    assert site.get("/overview")["free_mig"] == [{"profile": "1g.10gb", "count": 2}]
    limits = [site.running(mig_profile="1g.10gb")[1]["spec"]["containers"][0]["resources"]["limits"] for _ in "12"]
    assert [(each["nvidia.com/mig-1g.10gb"], "nvidia.com/gpu" in each) for each in limits] == [("1", False)] * 2
    wait_until(lambda: [each["gpus"] for each in site.get("/overview")["holders"] if each["name"] == "admin"] == [0.25])
    site.until(site.submit(mig_profile="1g.10gb"), "queued", reason_code="no-free-slices")


def test_a_home_ties_work_to_its_pool_and_to_the_node_that_has_it_mounted(site):
    site.add("n1", "n2")
    first = site.until(site.hub.run(), "running")
    site.hub.server()
    full = {"persistentvolumeclaims": "1"}
    site.cluster.create({"kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": {"hard": full}})
    site.cluster.patch("resourcequotas", "full/status", {"status": {"hard": full, "used": full}})
    assert site.until(site.hub.run(), "running")["server_name"] == first["server_name"]
    why = refused(site.hub.ask_for_one(), 409, "no-free-gpus")
    assert why.startswith(first["server_name"])
    assert "has the home there" in why
    assert site.hub.run(home=False)["assigned_pool_id"] == "agents"
    gang = {"image": "busybox", "servers": 2, "home": True}
    refused(site.hub.admin.post("/tasks", json=gang), 422, "gang-tied")
    shared = site.hub.admin.patch(f"/pools/{site.pool['id']}", json={"settings": {"home_access": "ReadWriteMany"}})
    assert "home-admin-" in refused(shared, 409, "homes-exist")


def test_the_namespaces_quota_keeps_work_in_gpuyards_queue(site):
    site.cluster.create({"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {GPUS: "1"}}})
    site.add("n1", gpus=4, schedule_limit_s=3600)
    (_, pod), path = site.running(), f"/pools/{site.pool['id']}"
    second = site.until(site.submit(), "queued", reason_code="pool-quota")
    refused(site.hub.admin.patch(path, json={"settings": {"home_access": "ReadWriteMany"}}), 409, "pool-has-work")
    site.kubelet.end(pod, 0)
    site.until(second, "running")

    full = {"count/jobs.batch": "0"}
    site.cluster.patch("resourcequotas", "q", {"spec": {"hard": full | {GPUS: "2"}}})
    site.cluster.patch("resourcequotas", "q/status", {"status": {"hard": full, "used": full}})
    job = {"kind": "Job", "metadata": {"name": "probe"}, "spec": site.cluster.list("jobs")[0]["spec"]}
    job["spec"] |= {"manualSelector": True}
    wait_until(lambda: "exceeded quota" in str(refusal_of(site.cluster, job)), "the quota to take effect")
    assert "exceeded quota" in site.until(site.submit(), "starting", reason_code="room-taken")["reason"]


def refusal_of(cluster, body):
    try:
        cluster.create(body, dryRun="All")
    except Refused as refusal:
        return refusal

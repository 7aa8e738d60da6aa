"""Each way in which a cluster can fail work ends in the right state, with the reason. Nothing runs twice or stays."""

import asyncio
import threading
from datetime import timedelta

import pytest

from gpuyard.hub.gangs.leading import Absences
from gpuyard.hub.pools.acting import Performer
from gpuyard.kube.api import ApiError
from gpuyard.kube.journal import Journal
from tests.backups.story import back_up, go_back, held, released
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.pools.site import name_of


def test_each_end_of_a_pod_has_its_reason(site):
    site.add("n1", gpus=12)
    cluster, kubelet = site.cluster, site.kubelet
    kubelet.on_bound = None

    def once_running(strike):
        return lambda pod: (kubelet.run(pod), site.until(tasks[strike], "running"), strike(pod))

    def by_hand(pod):
        cluster.delete("pods", name_of(pod))

    def after_a_restart(pod):
        kubelet.reject(pod)

    def job_by_hand(pod):
        cluster.delete("jobs", pod["metadata"]["labels"]["job-name"])

    before = {
        kubelet.fail_pull: ("pull-failed", "failed to resolve reference"),
        kubelet.fail_to_start: ("start-failed", "executable file not found"),
        kubelet.reject: ("start-failed", "Pod was rejected"),
    }
    after = {
        kubelet.run_out_of_memory: ("out-of-memory", "ran out of memory"),
        after_a_restart: ("node-lost", "as in a restart"),
        kubelet.evict: ("evicted", "low on resource"),
        kubelet.pass_deadline: ("time-limit", "time limit"),
        cluster.drain: ("evicted", "Eviction API"),
        by_hand: ("pod-deleted", "not by gpuyard"),
        job_by_hand: ("pod-deleted", "not by gpuyard"),
    }
    tasks = {strike: site.submit() for strike in before | after}
    for strike, task in tasks.items():
        (strike if strike in before else once_running(strike))(site.pods(task)[0])
    for strike, (code, words) in (before | after).items():
        assert words in site.until(tasks[strike], "failed", reason_code=code)["reason"]
    site.await_nothing_left()
    assert len(kubelet.started) == len(after)


def test_work_that_the_cluster_cannot_place_says_why_and_is_given_up_in_time(site):
    site.add("n1", runtime_class="missing", schedule_limit_s=3600)
    path, admin = f"/pools/{site.pool['id']}", site.hub.admin
    refused = site.until(site.hub.run(), "failed", reason_code="cluster-refused")
    assert 'RuntimeClass "missing" not found' in refused["reason"]
    podless = site.until(site.submit(), "starting", reason_code="cluster-refused")
    assert 'RuntimeClass "missing" not found' in podless["reason"]

    elsewhere = {"handler": "runc", "scheduling": {"nodeSelector": {"sandbox": "yes"}}}
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": site.cluster.namespace}}
    site.cluster.plane.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime | elsewhere)
    ok(admin.patch(path, json={"settings": {"runtime_class": site.cluster.namespace}}))
    unplaced = site.until(site.submit(), "starting", reason_code="unschedulable")
    assert unplaced["reason"].endswith("didn't match Pod's node affinity/selector.")

    ok(admin.patch(path, json={"settings": {"schedule_limit_s": 1}}))
    assert "within 1 s. Kubernetes finds no node" in site.until(unplaced, "failed")["reason"]
    assert "missing" in site.until(podless, "failed")["reason"]
    site.await_nothing_left()
    assert site.kubelet.started == []


def test_a_release_that_keeps_failing_is_given_up(site, monkeypatch):
    async def deny(*_):
        raise ApiError(403, "the webhook says no")

    monkeypatch.setattr(Performer, "_release", deny)
    site.add("n1", schedule_limit_s=3600)
    both = [site.until(work, reason="the webhook says no.") for work in (site.submit(), site.hub.run())]
    ok(site.hub.admin.patch(f"/pools/{site.pool['id']}", json={"settings": {"schedule_limit_s": 1}}))
    for work in both:
        site.until(work, "failed")
    site.await_nothing_left()


def test_a_task_whose_room_another_pod_took_goes_back_to_the_queue(site, monkeypatch):
    site.add("n1", gpus=1, schedule_limit_s=3600)
    release, theirs = Performer._release, []

    async def after_theirs(self, uid):
        theirs[:] = theirs or [site.cluster.add_foreign_pod("theirs", "n1")]
        await release(self, uid)

    monkeypatch.setattr(Performer, "_release", after_theirs)
    task = site.until(site.submit(), "starting", reason_code="room-taken")
    ok(site.hub.admin.patch(f"/pools/{site.pool['id']}", json={"settings": {"schedule_limit_s": 1}}))
    assert "1 in use outside gpuyard" in site.until(task, "queued", reason_code="no-free-gpus")["reason"]
    ok(site.hub.admin.patch(f"/pools/{site.pool['id']}", json={"settings": {"schedule_limit_s": 3600}}))
    site.cluster.delete("pods", "theirs", site.cluster.others, gracePeriodSeconds=0)
    site.until(task, "running", attempt=2)


def test_a_task_that_has_begun_on_one_node_is_not_run_again_for_free_when_another_was_taken(site):
    site.add("n1", "n2", gpus=1)
    site.kubelet.on_bound = None
    task = site.submit(servers=2)
    begun, turned_away = site.pods(task, 2)
    site.kubelet.run(begun)
    wait_until(lambda: site.now(task)["runs"][0]["started_at"])
    site.kubelet.reject(turned_away, "OutOfnvidia.com/gpu", "Node didn't have enough resource: nvidia.com/gpu")
    site.until(task, "failed", reason_code="room-taken", attempt=1)


def test_work_on_a_silent_node_is_unknown_until_the_node_is_back_or_deleted(site):
    site.add("n1", gpus=1)
    task, _ = site.running(retries=1)
    site.kubelet.set_ready("n1", False)
    assert "not ready" in site.until(task, "unknown")["reason"]
    assert [each["cure"] for each in site.node("n1")["troubles"]] == ["See `kubectl describe node`."]
    site.kubelet.set_ready("n1", True)
    site.until(task, "running", attempt=1)

    site.kubelet.on_deleted = None
    site.kubelet.add_node("n2", gpus=1)
    site.cluster.delete("nodes", "n1")
    assert site.until(task, "running", attempt=2)["server_name"] == "n2"
    assert site.hub.log("task.requeued")[0]["detail"] == "Its node, n1, was deleted from the cluster."
    wait_until(lambda: [row["name"] for row in site.hub.servers()] == ["n2"])
    wait_until(lambda: len(site.cluster.list("pods")) == len(site.cluster.list("jobs")) == 1)
    site.cluster.await_use_of("nodes", "get")


def test_a_task_on_several_servers_goes_on_without_a_node_that_stays_silent(site):
    site.add("n1", "n2", "n3", gpus=1)
    task, pod = site.running(servers=2, retries=1)
    silent, confirm = pod["spec"]["nodeName"], site.kubelet.confirm_deletion
    site.kubelet.on_deleted = lambda each: each["spec"]["nodeName"] == silent or confirm(each)
    site.hub.inside.service(Absences).limit_s = 0
    site.kubelet.set_ready(silent, False)
    site.until(task, "running", attempt=2)
    assert f"Its server, {silent}, was offline" in site.hub.log("task.requeued")[0]["detail"]
    assert site.slots(silent) == ["allocated"]
    confirm(pod)
    ok(site.hub.admin.post(f"/tasks/{task['id']}/cancel"))
    site.await_nothing_left()


def test_what_happened_while_the_cluster_was_out_of_reach_is_caught_up_with(site, monkeypatch):
    monkeypatch.setattr("gpuyard.hub.pools.driver.PATIENCE_S", 0)
    monkeypatch.setattr("gpuyard.kube.mirror.LONGEST_PAUSE_S", 0.25)
    site.add("n1", "n2", gpus=3)
    (stays, _), (ends, ending), (vanishes, vanishing), (swept, pod) = (site.running() for _ in range(4))
    with site.cluster.cut_off(expire=True):
        assert "API server" in site.await_pool("offline")["problem"]
        site.until(stays, "unknown")
        waits = site.until(site.submit(), "queued", reason_code="server-unavailable")
        site.kubelet.end(ending, 0)
        site.cluster.delete("pods", name_of(vanishing))
        succeed_and_go(site, pod)
        wait_until(lambda: len(site.cluster.list("pods")) == 2)
    site.until(ends, "succeeded")
    site.until(swept, "succeeded")
    site.until(vanishes, "failed", reason_code="pod-deleted")
    site.until(waits, "running")

    with site.cluster.plane.api_server_down():
        site.await_pool("offline")
    site.await_pool("online")
    site.until(stays, "running", attempt=1)
    site.kubelet.end(site.pods(stays)[0], 0)
    site.until(stays, "succeeded")
    assert len(site.kubelet.started) == 5


def succeed_and_go(site, pod):
    """The cluster's collector takes a pod that has finished."""
    for container in pod["spec"]["containers"]:
        site.kubelet.end(pod, 0, container=container["name"])
    job = pod["metadata"]["labels"]["job-name"]
    wait_until(
        lambda: any(
            each["type"] == "Complete" for each in site.cluster.get("jobs", job)["status"].get("conditions", [])
        )
    )
    site.cluster.delete("pods", name_of(pod))


def test_a_restarted_hub_neither_repeats_nor_forgets(site):
    site.add("n1", gpus=4)
    (stays, _), (deleted, _), (swept, pod) = (site.running() for _ in range(3))
    container = site.until(site.hub.run(), "running")
    site.hub.stop()
    site.cluster.delete("jobs", f"gpuyard-{deleted['id']}-1")
    succeed_and_go(site, pod)
    own = next(each for each in site.cluster.list("pods") if "job-name" not in each["metadata"]["labels"])
    site.cluster.delete("pods", name_of(own))
    wait_until(lambda: len(site.cluster.list("pods")) == 1)
    site.hub.start()
    site.until(deleted, "failed", reason_code="pod-deleted")
    site.until(container, "failed", reason_code="pod-deleted")
    site.until(swept, "succeeded")
    site.until(stays, "running", attempt=1)
    site.await_slots("n1", "allocated", "free", "free", "free")
    assert len(site.kubelet.started) == 4


@pytest.mark.parametrize("step", ["_create", "_release"])
def test_a_hub_that_dies_in_the_middle_of_a_start_runs_the_work_once(site, monkeypatch, step):
    site.add("n1", gpus=3)
    create, stuck = Performer._create, threading.Semaphore(0)

    async def die(self, *_):
        if step == "_create":
            await create(self)
        stuck.release()
        await asyncio.Future()

    with monkeypatch.context() as patch:
        patch.setattr(Performer, step, die)
        task, container, cancelled = site.submit(), site.hub.run(), site.submit()
        assert all(stuck.acquire(timeout=30) for _ in range(3))
        ok(site.hub.admin.post(f"/tasks/{cancelled['id']}/cancel"))
        site.hub.stop()
    assert site.kubelet.started == []
    site.hub.start()
    site.until(task, "running", attempt=1)
    site.until(container, "running")
    site.until(cancelled, "cancelled")
    wait_until(lambda: len(site.cluster.list("jobs")) == 1)
    assert len(site.kubelet.started) == 2


def test_a_restored_hub_runs_nothing_again_and_takes_back_what_runs(site, monkeypatch):
    monkeypatch.setattr("gpuyard.hub.backups.hold.CALLING_IN_S", 0)
    site.add("n1", gpus=3)
    admin, container = site.hub.admin, site.until(site.hub.run(), "running")
    first, pod = site.running(gpus=2)
    done, failed, going, waiting = (site.submit(gpus=gpus, priority=-n) for n, gpus in enumerate([2, 2, 2, 2]))
    backup = back_up(site.hub)
    site.kubelet.end(pod, 0)
    for task, code in ((done, 0), (failed, 7)):
        site.until(task, "running")
        site.kubelet.end(site.pods(task)[0], code)
    site.until(going, "running")
    ok(admin.post(f"/containers/{container['id']}/stop"))
    site.until(container, "stopped")
    ok(admin.post(f"/containers/{container['id']}/start"))
    site.until(container, "running")
    unknown = site.until(site.submit(gpus=0, priority=9, env={"A": "1"}), "running")
    wait_until(lambda: len(site.cluster.list("jobs")) == 2)

    with site.cluster.cut_off():
        go_back(site.hub, backup, afresh=True)
        assert "the pool k8s" in str(held(site.hub))
    released(site.hub)
    site.until(first, "succeeded")
    site.until(done, "succeeded")
    site.until(failed, "failed", exit_code=7)
    assert site.until(unknown, "running")["env"] == {"A": "1"}
    site.until(container, "running")
    site.until(going, "running")
    site.await_slots("n1", *["allocated"] * 3)
    site.until(waiting, "queued", reason_code="no-free-gpus")
    assert len(site.kubelet.started) == 7
    site.cluster.await_use_of("jobs", "get")

    for task in (waiting, going, unknown):
        ok(admin.post(f"/tasks/{task['id']}/cancel"))
    ok(admin.delete(f"/containers/{container['id']}"))
    site.await_nothing_left()


def test_a_restored_hub_takes_back_tasks_on_several_servers_also_where_the_journal_was_refused(site, monkeypatch):
    async def deny(*_):
        raise ApiError(403, "exceeded quota: configmaps")

    monkeypatch.setattr("gpuyard.hub.backups.hold.CALLING_IN_S", 0)
    monkeypatch.setattr("gpuyard.hub.pools.driver.JOURNAL_RETRY", timedelta(seconds=0.2))
    site.add("n1", "n2", gpus=1)
    first, _ = site.running(servers=2)
    noted, unnoted, going = (site.submit(servers=2, priority=-n) for n in range(3))
    backup, path = back_up(site.hub), f"/pools/{site.pool['id']}"

    def finish(task):
        site.until(task, "running")
        for pod in site.pods(task, 2):
            site.kubelet.end(pod, 0)
        site.until(task, "succeeded")

    site.kubelet.on_deleted = lambda pod: site.kubelet.confirm_deletion(pod, 0)
    for task in (first, noted):
        finish(task)
        wait_until(lambda task=task: site.cluster.get("jobs", f"gpuyard-{task['id']}-1") is None)
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", deny)
        finish(unnoted)
        assert "exceeded quota" in wait_until(lambda: site.get(path)["problem"])
        site.until(going, "running")
        wait_until(lambda: len(site.cluster.list("pods")) == 2, "the Job to count its pods, and let them go")
        go_back(site.hub, backup, afresh=True)
        released(site.hub)
        for task in (first, noted, unnoted):
            assert len(site.until(task, "succeeded", attempt=1)["runs"]) == 2
    assert {run["server_name"] for run in site.until(going, "running", attempt=1)["runs"]} == {"n1", "n2"}
    finish(going)
    site.await_nothing_left()
    wait_until(lambda: site.get(path)["problem"] is None)
    assert len(site.kubelet.started) == 8


def test_a_pod_keeps_its_outputs_and_its_gpus_only_for_a_while_and_needs_the_image_for_that(bare_site, monkeypatch):
    site = bare_site.add("n1", gpus=1)
    task, pod = site.running()
    site.kubelet.end(pod, 0)  # its node gives no files
    site.until(task, "succeeded")
    waiting = site.until(site.submit(), "queued", reason_code="room-coming")
    assert site.slots("n1") == ["allocated"]

    site.kubelet.on_bound = None
    monkeypatch.setattr("gpuyard.hub.pools.judging.OUTPUTS_PATIENCE_S", 0)
    site.cluster.patch("pods", name_of(pod), {"metadata": {"annotations": {"gpuyard.io/released": "a nudge"}}})
    [second] = site.pods(waiting)
    site.kubelet.run(second)
    site.kubelet.wait(second, "ErrImagePull", "busybox: not found", container="outputs")
    site.until(waiting, "failed", reason_code="pull-failed")


def test_what_is_not_this_pools_is_counted_and_never_touched(site):
    site.add("n1", gpus=3)

    def pod(name, pool_id):
        labels = {"gpuyard.io/pool": pool_id, "gpuyard.io/launch": name, "gpuyard.io/attempt": "0" * 16}
        security = {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        container = {"name": "main", "image": "x", "resources": {"limits": {"nvidia.com/gpu": 1}}}
        container["securityContext"] = security | {"seccompProfile": {"type": "RuntimeDefault"}}
        spec = {"nodeName": "n1", "containers": [container]}
        site.cluster.create({"kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec})

    pod("another-installations", "f" * 16)
    pod("never-heard-of", site.pool["id"])
    site.await_slots("n1", "free", "outside", "outside")
    task, own = site.running()
    site.kubelet.end(own, 0)
    site.until(task, "succeeded")
    wait_until(lambda: not site.cluster.list("jobs") and len(site.cluster.list("pods")) <= 2)
    left = {name_of(pod): pod["metadata"].get("deletionTimestamp") for pod in site.cluster.list("pods")}
    assert left == {"another-installations": None, "never-heard-of": None}

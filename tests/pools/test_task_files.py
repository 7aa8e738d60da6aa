"""A task's code, log and outputs in a pool."""

import asyncio
import os
from types import SimpleNamespace

import pytest

from gpuyard.gateway.pods import helpers
from gpuyard.gateway.pods.clusters import Clusters
from gpuyard.gateway.pods.messages import InClaim, Namespace
from gpuyard.hub.pools.pools import Pools
from gpuyard.hub.results.pods import spent
from gpuyard.kube.config import credentials_of
from gpuyard.kube.launch import Settings
from gpuyard.kube.objects.helpers import HELPER_LABEL, files_pod
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.protocol.workloads import Owner
from tests.hub.harness import ok, refused
from tests.lab import eventually, wait_until
from tests.tasks.command import client_of

PASS = "pass() { until [ -e /tmp/$1 ]; do sleep 0.05; done; }; "


def log(site, task, **params):
    return site.hub.admin.get(f"/tasks/{task['id']}/logs", params=params)


def whole_log(site, task, **params):
    return wait_until(lambda: (got := log(site, task, **params)).headers["X-Log-Complete"] == "true" and got).text


def outputs(site, task):
    return wait_until(lambda: (got := site.get(f"/tasks/{task['id']}/outputs"))["state"] == "kept" and got)


def begun(site, script, last_line, **fields):
    task, pod = site.running(command=["sh", "-c", PASS + script], **{"gpus": 0, "home": False} | fields)
    wait_until(lambda: log(site, task).text.endswith(last_line), "its first lines")
    return task, pod


def let_pass(site, pod, step):
    (site.nodes.main_of(pod).root / "tmp" / step).touch()


def lines(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1))


def test_code_goes_in_and_log_and_outputs_come_back_whole_across_a_cut_and_a_hub_that_is_down(live_site, tmp_path):
    site, weights = live_site, os.urandom(2_500_000)
    (code := tmp_path / "code").mkdir()
    (code / "weights.bin").write_bytes(weights)
    (code / "train.sh").write_text(
        f"#!/bin/sh\n{PASS} seq 1000; pass cut; seq 1001 2000; pass down; seq 2001 9000; printf é\n"
        "{ rm -rf outputs; mkdir outputs; } 2>/dev/null\n"
        "mkdir outputs/figures; cp weights.bin outputs; pwd >$GPUYARD_OUTPUT/figures/'a b'\n"
        "ln -s /etc/passwd outputs; exit 3"
    )
    (code / "train.sh").chmod(0o755)
    with client_of(site.hub) as client:
        task, pod = site.running(command=["./train.sh"], code_id=client.code.send(code).id, home=True)
    wait_until(lambda: log(site, task).text == lines(1, 1000), "the log of a running task")
    site.nodes.cut_streams()
    let_pass(site, pod, "cut")
    wait_until(lambda: log(site, task).text == lines(1, 2000), "the log to go on")

    site.hub.stop()
    let_pass(site, pod, "down")
    wait_until(lambda: site.pods(task)[0]["status"]["phase"] == "Failed", "the end")
    site.nodes.streams.is_reachable = False
    site.hub.start()
    assert site.until(task, "failed")["exit_code"] == 3
    wait_until(lambda: site.get(f"/tasks/{task['id']}/outputs")["problem"], "a failed try")
    assert len(site.cluster.list("jobs")) == 1, "it stays until the hub has what it left"
    site.nodes.streams.is_reachable = True
    assert whole_log(site, task) == lines(1, 9000) + "é"
    assert "Left out: passwd" in outputs(site, task)["problem"]
    with client_of(site.hub) as client:
        client.tasks.download(task["id"], tmp_path / "out")
    assert (tmp_path / "out/weights.bin").read_bytes() == weights
    assert (tmp_path / "out/figures/a b").read_text() == "/code\n"
    refused(site.hub.user("member1").get(f"/tasks/{task['id']}/logs"), 404, "no-such-task")
    site.await_nothing_left()

    (claim,) = site.nodes.claims()
    (claim / "outputs" / (unknown := "0" * 16)).mkdir()
    use_the_helper_once(site)
    assert [folder.name for folder in (claim / "outputs").iterdir()] == [unknown]
    assert 403 not in {status for _, _, status in site.cluster.requests()}


def use_the_helper_once(site):
    """As the gateway does, but with no wait after it."""
    hub, user = site.hub.inside, site.get("/me")["user"]

    async def story():
        pool, clusters = hub.service(Pools).get(site.pool["id"]), Clusters()
        body = files_pod(pool.id, pool.settings, Owner(username="admin", uid=user["uid"], gid=user["uid"]))
        line = SimpleNamespace(ask=lambda question, _: spent(hub, question))
        async with helpers.Helpers(clusters, line, idle_s=0.05).using(
            InClaim(Namespace(pool.credentials, pool.namespace), body)
        ):
            pass
        await eventually(lambda: asyncio.to_thread(lambda: not site.cluster.list("pods", labelSelector=HELPER_LABEL)))
        await clusters.close()

    asyncio.run_coroutine_threadsafe(story(), site.hub._loop).result()


async def test_a_helper_that_keeps_waiting_for_its_volume_is_placed_anew(cluster, monkeypatch):
    cluster.kubelet.add_node("n1")
    cluster.kubelet.on_bound, owner, clusters = None, Owner(username="user1", uid=50001, gid=50001), Clusters()
    body = files_pod("p1", Settings(), owner)
    helper = helpers._Helper(clusters.pods_in(Namespace(credentials_of(cluster.kubeconfig), cluster.namespace)), body)
    first = cluster.create(body)["metadata"]["uid"]
    with monkeypatch.context() as patch:
        patch.setattr(helpers, "START_TIMEOUT_S", 0)
        for _ in range(helpers.MOST_TIMEOUTS):
            with pytest.raises(TunnelError, match="has not started"):
                await helper.start()
    starting = asyncio.create_task(helper.start())
    await eventually(lambda: {pod["metadata"]["uid"] for pod in cluster.list("pods")} - {first})
    starting.cancel()
    await clusters.close()


def test_a_log_that_is_gone_says_so_and_holds_nothing(live_site):
    site = live_site
    script = "trap 'echo last words; exit' TERM; touch /outputs/lost && echo begun; pass end; echo unread"
    cancelled, evicted, lost = (
        begun(site, script, "begun\n", server_id=site.node(n)["id"]) for n in ("n1", "n1", "n2")
    )
    ok(site.hub.admin.post(f"/tasks/{cancelled[0]['id']}/cancel"))
    assert whole_log(site, cancelled[0]) == "begun\nlast words\n"
    assert "its pod was stopped or lost" in outputs(site, cancelled[0])["problem"]

    site.nodes.main_of(evicted[1]).has_lost_log = True
    site.nodes.cut_streams()
    site.kubelet.evict(evicted[1])
    assert whole_log(site, evicted[0], attempt=1).startswith(
        "begun\n\n[The rest of this log is lost, if there was more: the node no longer has it"
    )
    site.nodes.streams.is_reachable = False
    site.nodes.cut_streams()
    wait_until(lambda: site.nodes.streams.refusals[lost[1]["metadata"]["name"]] > 1, "the hub to find it silent")
    site.cluster.delete("nodes", "n2")
    assert whole_log(site, lost[0], attempt=1).startswith("begun\n\n[The rest of this log is lost")
    site.nodes.streams.is_reachable = True
    for task, _ in (evicted, lost):
        site.hub.admin.post(f"/tasks/{task['id']}/cancel")
    site.await_nothing_left()


def test_a_task_with_no_claim_has_outputs_and_those_over_the_limit_hold_no_gpu(live_site):
    site = live_site
    ok(site.hub.admin.patch("/settings/task-files", json={"outputs_gb": 0.001}))
    script = "echo 0.9 >/outputs/score; head -c 2000000 /dev/zero >/outputs/weights; exit 3"
    task = site.until(site.submit(command=["sh", "-c", script]), "failed", exit_code=3)
    kept = outputs(site, task)
    assert ([file["path"] for file in kept["files"]], kept["can_fetch_again"]) == (["score"], False)
    assert "Left out: weights" in kept["problem"]
    site.await_nothing_left()
    assert site.cluster.list("persistentvolumeclaims") == []


@pytest.mark.parametrize("home_access", ["ReadWriteOnce", "ReadWriteMany"])
def test_each_member_of_a_task_gets_the_code_and_lost_code_fails_with_its_reason(live_site, tmp_path, home_access):
    site = live_site
    ok(site.hub.admin.patch(f"/pools/{site.pool['id']}", json={"settings": {"home_access": home_access}}))
    (code := tmp_path / "code").mkdir()
    (code / "word").write_text("sent")
    with client_of(site.hub) as client:
        code_id = client.code.send(code).id
    script = "echo $(cat word) to $PET_NODE_RANK | tee outputs/said"
    task = site.submit(command=["sh", "-c", script], code_id=code_id, servers=2, home=False)
    site.until(task, "succeeded")
    assert [whole_log(site, task, rank=rank) for rank in (0, 1)] == ["sent to 0\n", "sent to 1\n"]
    kept = outputs(site, task)
    assert ([file["path"] for file in kept["files"]], kept["problem"]) == (["said", "rank-1/said"], None)

    next(site.hub.data.glob("code/*/*.tar")).write_bytes(bytes(10240))
    failed = site.until(site.submit(command=["true"], code_id=code_id), "failed")
    assert "lost or damaged; submit it again" in failed["reason"]
    site.await_nothing_left()

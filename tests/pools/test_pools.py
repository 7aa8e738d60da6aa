"""Adding a pool, and its nodes as servers."""

import re
from datetime import UTC, datetime

from gpuyard.hub.app import create_app
from tests.bookings.story import book
from tests.hub.harness import ok, refused
from tests.lab import free_port, wait_until
from tests.lab.folders import holding


def test_a_pool_is_checked_before_it_is_added_and_its_kubeconfig_is_never_shown(site, monkeypatch):
    monkeypatch.setattr("gpuyard.kube.mirror.LONGEST_PAUSE_S", 0.25)
    cluster, admin = site.cluster, site.hub.admin

    def asking(token=cluster.token, url=cluster.url, **fields):
        return site.ask_to_add(kubeconfig=cluster.plane.kubeconfig(token, url), **fields)

    assert "expired" in refused(asking("wrong"), 422, "kubeconfig-refused")
    assert "Connection refused" in refused(asking(url=f"https://127.0.0.1:{free_port()}"), 424, "cluster-unreachable")
    mistyped = refused(asking(namespace=cluster.others), 422, "rights-missing")
    assert f"no rights in the namespace {cluster.others}; check that name" in mistyped
    few, account = {"name": "few"}, {"kind": "ServiceAccount", "name": "default"}
    cluster.create(
        {"kind": "Role", "metadata": few, "rules": [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]}
    )
    cluster.create({"kind": "RoleBinding", "metadata": few, "roleRef": {"kind": "Role", **few}, "subjects": [account]})
    token = cluster.token_of("default")
    lacks = wait_until(lambda: "may not" in (said := refused(asking(token), 422, "rights-missing")) and said)
    assert "get, list, watch nodes in the whole cluster" in lacks
    assert f"create, patch networkpolicies in {cluster.namespace}" in lacks
    refused(asking(cluster.plane.token, namespace="nonesuch"), 422, "no-such-namespace")
    untrusting = re.sub(r"certificate-authority-data", "extensions", cluster.kubeconfig)
    assert "certificate" in refused(site.ask_to_add(kubeconfig=untrusting), 424, "cluster-unreachable")
    assert [pool["id"] for pool in site.get("/pools")["items"]] == ["agents"]

    site.add("n1", home_gib=5)
    path = f"/pools/{site.pool['id']}"
    refused(site.ask_to_add(name="K8S"), 409, "pool-name-taken")
    refused(site.ask_to_add(name="twin"), 409, "pool-exists")
    refused(admin.delete("/pools/agents"), 409, "pool-built-in")
    assert ok((user1 := site.hub.user("user1")).get(path))["address"] is None
    changed = ok(admin.patch(path, json={"name": "lab", "settings": {"storage_class": "fast"}}))
    assert (changed["settings"]["home_gib"], changed["settings"]["storage_class"], changed["gpu_count"]) == (
        5,
        "fast",
        2,
    )
    assert site.node("n1")["pool_name"] == "lab"
    assert cluster.token not in str([changed, site.hub.log()])
    assert holding(cluster.token, site.hub.data.iterdir()) == []

    task, _ = site.running()
    monkeypatch.setattr("gpuyard.hub.pools.driver.PATIENCE_S", 0)
    with cluster.cut_off():
        site.await_pool("offline")
        assert ok(admin.patch(path, json={"kubeconfig": cluster.plane.kubeconfig(cluster.token)}))["status"] == "online"
        site.until(task, "running", attempt=1)
    assert task["name"] in refused(admin.delete(path, params={"force": True}), 409, "pool-has-work")
    mighty = ok(admin.patch(path, json={"kubeconfig": cluster.plane.kubeconfig(cluster.plane.token)}))
    assert ("every secret" in mighty["warning"], ok(user1.get(path))["warning"]) == (True, None)
    assert ok(admin.patch(path, json={"kubeconfig": cluster.kubeconfig}))["warning"] is None
    with cluster.cut_off():
        site.await_pool("offline")
        ok(admin.delete(path, params={"force": True}))
    site.until(task, "failed", reason_code="server-gone")
    refused(admin.post("/tasks", json={"image": "busybox", "pool_id": site.pool["id"]}), 422, "no-such-pool")


def test_an_offline_pool_is_one_trouble_whether_or_not_it_has_a_node(quick_alerts, site, monkeypatch):
    monkeypatch.setattr("gpuyard.kube.mirror.LONGEST_PAUSE_S", 0.25)
    monkeypatch.setattr("gpuyard.hub.pools.driver.PATIENCE_S", 0)
    monkeypatch.setattr("gpuyard.hub.overview.routes.REUSE_FACTOR", 0)

    def broken():
        return [(each["kind"], each["server_name"]) for each in site.get("/overview")["troubles"]]

    site.add()
    with site.cluster.cut_off():
        wait_until(lambda: broken() == [("pool", "k8s")])
        wait_until(lambda: [each["kind"] for each in site.get("/alerts?state=open")["items"]] == ["pool"])
    site.kubelet.add_node("n1", gpus=1)
    site.await_slots("n1", "free")
    wait_until(lambda: broken() == site.get("/alerts?state=open")["items"] == [])
    with site.cluster.cut_off():
        site.await_pool("offline")
        assert broken() == [("offline", "n1")]


def test_nodes_show_their_model_capacity_and_everyones_pods_as_they_change(site):
    cluster, kubelet = site.cluster, site.kubelet
    kubelet.add_node("a100", gpus=4, cpu="8")
    kubelet.add_node("plain", gpus=1, model=None)
    kubelet.add_node("tainted", gpus=1, taints=[{"key": "team", "value": "x", "effect": "NoSchedule"}])
    kubelet.add_node("no-gpu", gpus=0)
    cluster.add_foreign_pod("theirs", "a100", gpus=2, cpu="7")
    cluster.add_foreign_pod("finished", "a100")
    cluster.patch("pods", "finished/status", {"status": {"phase": "Succeeded"}}, cluster.others)
    site.add()
    assert [row["name"] for row in site.hub.servers()] == ["a100", "plain", "tainted"]
    assert site.slots("a100") == ["free", "free", "outside", "outside"]
    row, unknown = site.node("a100"), site.node("plain")["gpus"][0]
    assert (row["gpus"][0]["name"], row["gpus"][0]["memory_total_mib"]) == ("NVIDIA A100-SXM4-80GB", 81920)
    assert {row["cpu_percent"], unknown["name"], unknown["memory_total_mib"], unknown["gpu_percent"]} == {None}
    assert "has the taint team" in site.node("tainted")["closed"]
    counts = site.get("/overview")["gpu_counts"]
    assert (counts["free"], counts["outside"], counts["unavailable"]) == (3, 2, 1)
    holders = [(each["name"], each["outside"], each["gpus"]) for each in site.get("/overview")["holders"]]
    assert holders == [(cluster.others, True, 2)]
    refused(site.hub.ask_for_one(gpu_models=["A100"], cpus=2), 409, "no-free-cpu-or-memory")

    ok(site.hub.admin.patch(f"/pools/{site.pool['id']}", json={"settings": {"tolerations": ["team"]}}))
    site.await_slots("tainted", "free")
    cluster.patch("nodes", "plain", {"spec": {"unschedulable": True}})
    site.await_slots("plain", "unavailable")
    cluster.patch("nodes", "a100/status", {"status": {"allocatable": {"nvidia.com/gpu": "3"}}})
    site.await_slots("a100", "free", "unavailable", "outside", "outside")
    cluster.delete("pods", "theirs", cluster.others, gracePeriodSeconds=0)
    cluster.delete("nodes", "a100")
    wait_until(lambda: site.node("a100") is None)
    kubelet.add_node("a100", gpus=2)
    site.await_slots("a100", "free", "free")
    assert site.node("a100")["id"] == row["id"]
    lists = [resource for verb, resource, _ in cluster.requests() if verb == "list"]
    assert sorted(lists) == sorted(
        ["nodes", "pods", "jobs", "events", "resourcequotas"] * 2
    )  # once for each of its two settings
    cluster.await_use_of("nodes", "list watch")
    cluster.await_use_of("pods", "list watch")
    cluster.await_use_of("jobs", "list watch")
    cluster.await_use_of("events", "list watch")
    cluster.await_use_of("resourcequotas", "list watch")


def test_every_route_of_a_server_works_on_a_node_or_says_why_not(site):
    site.add("n1")
    admin, node = site.hub.admin, site.node("n1")
    bmc = {"protocol": "redfish", "host": f"127.0.0.1:{free_port()}", "username": "root", "password": "secret"}
    bodies = {
        "patch ": {"name": "n1"},
        "put /bmc": bmc,
        "put /wake-on-lan": {"mac_address": "02:00:00:00:00:01", "address": "127.0.0.1"},
        "post /power": {"action": "off"},
        "put /drills": {"fault": "full-disk", "active": True},
        "put /maintenance": {"state": "open"},
        "put /gpus/{uuid}/maintenance": {"state": "open"},
        "put /gpus/{uuid}/mig": {"enabled": True},
    }
    work = set()
    for path, verbs in create_app().openapi()["paths"].items():
        if (rest := path.removeprefix("/api/v1/servers/{id}")) != path:
            for verb in verbs:
                url = f"/servers/{node['id']}{rest.format(uuid='slot-1')}"
                answer = admin.request(verb, url, json=bodies.get(f"{verb} {rest}"))
                if answer.is_success:
                    work.add(f"{verb} {rest}".strip())
                else:
                    assert refused(answer, 409, "needs-an-agent").startswith("n1 is a Kubernetes node, so ")
    reads = {"get", "get /gpus", "get /history", "get /gpus/{uuid}/history", "get /work"}
    assert work == {*reads, "patch", "put /maintenance"}

    refused(admin.post("/image-pulls", json={"image": "busybox", "server_ids": [node["id"]]}), 409, "needs-an-agent")
    build = {"name": "mine", "dockerfile": "FROM busybox"}
    refused(admin.post("/own-images", json=build | {"server_id": node["id"]}), 409, "needs-an-agent")
    refused(admin.post("/own-images", json=build), 409, "no-server")
    assert site.get("/power-savings")["items"] == []
    ok(admin.patch(f"/users/{site.get('/me')['user']['id']}", json={"may_be_root": True}))
    for fields, words in (({"gpu_share": 0.5}, "no shares"), ({"root": True}, "as root")):
        assert words in refused(admin.post("/tasks", json={"image": "busybox", **fields}), 422, "needs-an-agent")
    refused(site.hub.ask_for_one(pool_id="agents", server_id=node["id"]), 422, "other-pool")
    ok(admin.post("/folders", json={"name": "data", "path": "/data"}))
    assert site.hub.run(home=False)["mounts"] == []
    for path in ("/metrics", "/api/v1/queue", "/api/v1/images", "/api/v1/homes", "/api/v1/lagging-agents"):
        assert admin.get(site.hub.url + path).is_success


def test_kubernetes_is_kept_from_giving_booked_gpus_to_others(site):
    site.kubelet.add_node("n1", gpus=1, taints=[{"key": "rather-not", "effect": "PreferNoSchedule"}])
    site.add("n2", gpus=1)
    user1 = site.hub.user("user1")
    book(
        site.hub.admin,
        datetime.now(UTC),
        gpus=1,
        user="user1",
        server_ids=[site.node("n2")["id"]],
    )
    assert site.running()[1]["spec"]["nodeName"] == "n1"
    site.until(site.submit(), "queued", reason_code="booked")
    assert site.running(user1)[0]["server_name"] == "n2"

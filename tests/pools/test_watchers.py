"""The agents that watch nodes. Their tokens are the API server's own, made out as a kubelet asks for them."""

import json
import os
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec
import pytest
import yaml
from websockets.sync.client import connect

from gpuyard.gpu.reading import GpuProcess, GpuReading, XidEvent
from gpuyard.hub.pools import watchers
from gpuyard.protocol.facts import HostFacts, HostLoad
from gpuyard.protocol.link import VERSION, WATCH_PATH, Hello, Report, Statuses
from gpuyard.protocol.workloads import WorkloadStatus
from tests.hub.harness import ok
from tests.lab import GPUYARD, gpuyard, wait_until
from tests.lab.control_plane import path_of
from tests.lab.nvml import FakeDriver


class Daemons:
    """Plays the DaemonSet's controller."""

    def __init__(self, site, manifest=None):
        manifest = manifest or site.get(f"/pools/{site.pool['id']}/watcher-manifest")["manifest"]
        *setting, self.daemon_set = yaml.safe_load_all(manifest)
        self.plane, self.namespace = site.cluster.plane, self.daemon_set["metadata"]["namespace"]
        self.spec = self.daemon_set["spec"]["template"]["spec"]
        for body in setting:
            self.plane.create(body)

    def pod_on(self, node, **spec):
        body = {"kind": "Pod", "metadata": {"generateName": "watcher-"}, "spec": self.spec | {"nodeName": node} | spec}
        return self.plane.create(body, self.namespace)

    def token(self, pod, **asked):
        projected = self.spec["volumes"][0]["projected"]["sources"][0]["serviceAccountToken"]
        bound = {"kind": "Pod", "apiVersion": "v1", "name": pod["metadata"]["name"]}
        spec = {"audiences": [projected["audience"]], "boundObjectRef": bound} | asked
        path = path_of("serviceaccounts", self.namespace, f"{pod['spec']['serviceAccountName']}/token")
        return self.plane.call("POST", path, {"spec": spec})["status"]["token"]

    def delete(self, pod):
        self.plane.call("DELETE", path_of("pods", self.namespace, pod["metadata"]["name"]), gracePeriodSeconds=0)


@contextmanager
def dialled(site, token, hostname="any"):
    """The socket, and the hub's first word."""
    url = site.hub.url.replace("http", "ws") + WATCH_PATH.format(id=site.pool["id"])
    host = HostFacts(hostname=hostname)
    with connect(url, additional_headers={"Authorization": f"Bearer {token}"}) as socket:
        if hostname:
            hello = Hello(protocol=VERSION, agent_version="1", instance_id="1", ip_address=None, host=host)
            socket.send(msgspec.json.encode(hello))
        yield socket, json.loads(socket.recv(30))


def report(*gpus):
    at = datetime.now(UTC)
    rows = [GpuReading(index=index, sampled_at=at, uuid=f"GPU-{index}", **gpu) for index, gpu in enumerate(gpus)]
    return msgspec.json.encode(Report(at=at, load=HostLoad(), gpus=tuple(rows)))


@pytest.fixture
def own_ca(monkeypatch):
    monkeypatch.setattr("gpuyard.hub.options.Options.uses_own_ca", True)


@pytest.mark.usefixtures("own_ca")
def test_the_daemonsets_agent_gives_its_node_figures_and_is_replaced_or_lost_with_no_harm(site, spawn, tmp_path):
    site.add("n1", "n2")
    signed_in = {"GPUYARD_URL": site.hub.url, "GPUYARD_TOKEN": site.hub.admin.headers["Authorization"].split()[1]}
    signed_in["GPUYARD_CA_FILE"] = str(site.hub.inside.authority.ca_file)
    manifest = gpuyard("manifest", "watcher", "k8s", "--image", "registry.example.org/gpuyard:1", env=signed_in).stdout
    daemons = Daemons(site, manifest)
    said = site.cluster.plane.kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", stdin=manifest)
    assert "daemonset.apps/gpuyard-watcher created (server dry run)" in said
    assert daemons.spec["nodeSelector"].items() <= site.cluster.get("nodes", "n1")["metadata"]["labels"].items()

    driver, home, token_file = FakeDriver(tmp_path / "driver", gpus=2), tmp_path / "home", tmp_path / "token"
    driver.set(1, gpu_percent=87, temperature_c=71)
    driver.add_process(1, os.getpid())
    home.mkdir()

    def start():
        """As its pod says, with no program but nvidia-smi."""
        token_file.write_text(daemons.token(pod := daemons.pod_on("n1")))
        *args, _ = daemons.spec["containers"][0]["args"]
        env = {each["name"]: each["value"] for each in daemons.spec["containers"][0]["env"]}
        env |= driver.env | {"PATH": str(driver.folder), "HOME": str(home), "XDG_DATA_HOME": None}
        agent = spawn([*GPUYARD, *args, token_file], env=env, cwd=home)
        agent.wait_until(lambda: site.node("n1")["watched"])
        return pod, agent

    pod, agent = start()
    path = f"/servers/{site.node('n1')['id']}"
    gpus = site.get(f"{path}/gpus")
    assert [gpu["device_uuid"] for gpu in gpus] == driver.uuids
    assert (gpus[1]["utilization"]["gpu"], gpus[1]["temperature"]["current"]) == (87, 71)
    assert [process["pid"] for process in gpus[1]["processes"]] == [os.getpid()]
    assert {row["name"]: row["watched"] for row in site.hub.servers()} == {"n1": True, "n2": False}
    wait_until(lambda: 87 in site.get(f"{path}/gpus/{gpus[1]['uuid']}/history?range=5m")["gpu_percent"])

    assert agent.stop() == 0
    daemons.delete(pod)
    row = wait_until(lambda: not (row := site.node("n1"))["watched"] and row)
    assert (row["status"], row["troubles"], site.slots("n1")) == ("online", [], ["free", "free"])
    assert [gpu["gpu_percent"] for gpu in row["gpus"]] == [None, None]

    driver.lose(0)
    start()
    assert [trouble["kind"] for trouble in site.node("n1")["troubles"]] == ["gpu-fault"]
    assert list(home.iterdir()) == []


def test_a_token_speaks_only_for_its_own_node_of_its_own_pool(site, monkeypatch):
    monkeypatch.setattr(watchers, "AFTER_A_WRONG_TOKEN_S", 0)
    site.add("n1", "n2")
    site.kubelet.add_node("cpu", gpus=0)
    daemons = Daemons(site)
    daemons.plane.create({"kind": "ServiceAccount", "metadata": {"name": "other"}}, daemons.namespace)
    pod, gone = daemons.pod_on("n1"), daemons.pod_on("n2")
    wrong = {
        "none": "nonsense",
        "the hub's own": site.cluster.token,
        "of another pool": daemons.token(pod, audiences=["gpuyard:another"]),
        "for the cluster": daemons.token(pod, audiences=[]),
        "of no pod": daemons.token(pod, boundObjectRef=None),
        "of another account": daemons.token(daemons.pod_on("n1", serviceAccountName="other")),
        "of a deleted pod": daemons.token(gone),
        "of a node outside the pool": daemons.token(daemons.pod_on("cpu")),
    }
    daemons.delete(gone)
    codes = {}
    for name, token in wrong.items():
        with dialled(site, token, hostname=None) as (_, answer):
            codes[name] = answer["problem"]["code"]
    assert codes == dict.fromkeys(wrong, "unknown-watcher") | {"of a node outside the pool": "not-in-the-pool"}
    with daemons.plane.client(daemons.token(pod)) as thief:
        assert thief.get(path_of("nodes")).status_code == 401

    with dialled(site, daemons.token(pod), hostname="n2") as (first, welcome):
        assert welcome["name"] == "n1"
        first.send(report({"gpu_percent": 1}))
        wait_until(lambda: site.node("n1")["watched"])
        with dialled(site, daemons.token(daemons.pod_on("n1"))) as (second, _):
            assert list(first) == []  # it is closed, and was never given an order
            second.send(report({"gpu_percent": 2}))
            wait_until(lambda: site.node("n1")["gpus"][0]["gpu_percent"] == 2)
    assert [row["name"] for row in site.hub.servers()] == ["n1", "n2"]
    assert not site.node("n2")["watched"]
    site.cluster.await_use_of("tokenreviews", "create")


def test_wrong_tokens_cannot_flood_the_cluster_through_the_hub(site, monkeypatch):
    monkeypatch.setattr(watchers, "AFTER_A_WRONG_TOKEN_S", 3600)
    monkeypatch.setattr(watchers, "TURN_WAIT_S", 0.01)
    site.add("n1")
    codes = []
    for _ in range(watchers.REVIEWS_AT_ONCE + 2):
        with dialled(site, "nonsense", hostname=None) as (_, answer):
            codes.append(answer["problem"]["code"])
    assert codes == ["unknown-watcher"] * watchers.REVIEWS_AT_ONCE + ["hub-busy"] * 2


def test_a_watcher_that_is_set_up_wrongly_says_how(tmp_path):
    flags = ["agent", "--hub", "https://127.0.0.1:1", "--watch-pool", "p1", "--token-file", tmp_path / "token"]
    assert "for power" in gpuyard(*flags, "--allow-power").stderr
    assert "token cannot be read" in gpuyard(*flags).stderr
    (tmp_path / "token").write_text("a.b.c")
    assert "GPUYARD_HUB_CA holds no certificate" in gpuyard(*flags, env={"GPUYARD_HUB_CA": "nonsense"}).stderr


def test_each_process_has_its_owner_or_its_pod_and_a_watcher_decides_nothing(site):
    site.add("n1", gpus=3)
    member = site.hub.user("student-01")
    work = site.until(site.hub.run(member), "running")
    ours = site.cluster.list("pods")[0]["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    site.cluster.add_foreign_pod("trainer", "n1")
    status = {"name": "theirs", "image": "theirs", "containerID": f"cri-o://{'f' * 64}"}
    site.cluster.patch("pods", "trainer/status", {"status": {"containerStatuses": [status]}}, site.cluster.others)
    site.await_slots("n1", "allocated", "free", "outside")
    daemons, path = Daemons(site), f"/servers/{site.node('n1')['id']}/gpus"
    theirs = GpuProcess(pid=7, user="1000", container_id="f" * 64, command="train --key k")
    mine = GpuProcess(pid=8, user="50000", container_id=ours, command="python a.py")
    xid = XidEvent(xid=31, at=datetime.now(UTC), meaning="A page fault.", suspects=(mine,))

    with dialled(site, daemons.token(daemons.pod_on("n1"))) as (socket, _):
        ended = WorkloadStatus(workload_id=work["id"], generation=9, attempt_id="a", phase="exited", exit_code=0)
        socket.send(msgspec.json.encode(Statuses(workloads=(ended,))))

        def processes():
            socket.send(
                report({"processes": (theirs,)}, {"memory_used_mib": 9000}, {"processes": (mine,), "xids": (xid,)})
            )
            return [
                (p["user"], p["owner"], p["command"]) for gpu in ok(member.get(path)) for p in gpu["processes"] or ()
            ]

        shown = [(f"{site.cluster.others}/trainer", None, None), ("50000", "student-01", "python a.py")]
        wait_until(lambda: processes() == shown)
        rows = [(gpu["availability"], gpu["owners"]) for gpu in site.node("n1")["gpus"]]
        assert rows == [("outside", []), ("free", []), ("allocated", ["student-01"])]
        [notice] = wait_until(lambda: ok(member.get("/notices"))["items"])
        assert notice["detail"].startswith("Xid 31 on GPU 3 of n1")
    assert site.now(work)["state"] == "running"

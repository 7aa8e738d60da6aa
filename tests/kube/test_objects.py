"""What gpuyard makes in a cluster, as the real API server, scheduler and controllers take it."""

import base64
import json
import re

import pytest
from msgspec.structs import replace

from gpuyard.agent.docker.request import create_request
from gpuyard.agent.edges import NewContainer
from gpuyard.kube import objects
from gpuyard.kube.launch import Settings
from gpuyard.kube.objects.helpers import files_pod
from gpuyard.kube.objects.homes import claim_name
from gpuyard.protocol.images import Login
from gpuyard.protocol.mounts import USERNAME, HomePlace
from gpuyard.protocol.workloads import RESERVED_ENV, MigPlacement
from tests.kube.launches import OWNER, TASK, launch, make, start
from tests.lab import wait_until
from tests.lab.control_plane import Refused

LOGIN = Login(address="registry.example.org:5000", username="robot", password="pull-secret")
AWKWARD = "$(HOME) $$(USER) $$ $ $(TOKEN) ${HOME} '\"\\\n\té😀"


def pod_spec(launch):
    spec = objects.main(launch)["spec"]
    return spec["template"]["spec"] if launch.spec.task else spec


def container(launch):
    return pod_spec(launch)["containers"][0]


def mounts(launch):
    return {each.pop("mountPath"): each for each in container(launch)["volumeMounts"]}


def test_every_kind_of_pod_is_restricted_and_one_that_is_less_so_is_refused(cluster):
    cluster.kubelet.add_node("gpu-01")
    everything = {"home": HomePlace(), "env": {"A": "b"}, "cpus": 1.5, "memory_mib": 512, "time_limit_s": 60}
    for each in (
        launch("bare", gpus=0),
        launch("container", **everything, with_={"login": LOGIN}),
        launch("notebook", **everything, class_folder="Vision 101: é"),
        launch("task", **everything, task=replace(TASK, code_id="a" * 64)),
        launch("gang", **everything, task=TASK, servers=2, with_={"settings": Settings(home_access="ReadWriteMany")}),
    ):
        make(cluster, each)
    loose = objects.main(launch("loose"))
    del loose["spec"]["containers"][0]["securityContext"]
    with pytest.raises(Refused, match=r"violates PodSecurity .*restricted"):
        cluster.create(loose)
    # Nothing is released, so nothing is placed.
    assert [pod["spec"].get("nodeName") for pod in cluster.list("pods")] == [None] * 3


def test_a_users_text_stays_text_and_the_rest_is_as_under_docker(cluster):
    cluster.kubelet.add_node("gpu-01")
    env = {"TOKEN": "s3cret-value", "ODD": AWKWARD, "MASTER_PORT": "$(TOKEN)", "a.b-" + "c" * 252: "", "USER": "me"}
    work = launch(name="odd", gpus=0, task=TASK, env=env, command=("echo", AWKWARD))
    [pod] = start(cluster, work)

    docker = create_request(
        NewContainer(name="odd", workload_id="odd0", spec=work.spec, image="ubuntu", network="none")
    )
    assert cluster.kubelet.command(pod) == list(docker["Cmd"])
    assert cluster.kubelet.environment(pod) == dict(each.partition("=")[::2] for each in docker["Env"])
    assert "s3cret-value" not in json.dumps([pod, cluster.get("jobs", "odd")])
    security = pod["spec"]["securityContext"]
    assert f"{security['runAsUser']}:{security['runAsGroup']}" == docker["User"]
    assert list(map(str, security["supplementalGroups"])) == docker["HostConfig"]["GroupAdd"]
    volumes = {volume.pop("name"): volume for volume in pod["spec"]["volumes"]}
    assert volumes["shm"] == {"emptyDir": {"medium": "Memory", "sizeLimit": str(docker["HostConfig"]["ShmSize"])}}
    assert volumes.keys() == {"shm", "account", "home", "outputs"}  # the API server added no token
    assert pod["spec"]["enableServiceLinks"] is False
    assert not any("tolerationSeconds" in each for each in pod["spec"]["tolerations"])  # it outlasts a silent node


def test_the_members_of_a_task_get_a_node_each_and_find_each_other_by_name(cluster):
    for name in ("gpu-01", "gpu-02"):
        cluster.kubelet.add_node(name)
    pods = start(cluster, launch("gang", servers=2, task=TASK, with_={"planned_nodes": ("gpu-01",)}))
    assert {pod["spec"]["nodeName"] for pod in pods} == {"gpu-01", "gpu-02"}

    service = cluster.get("services", "gang")["spec"]
    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    assert all(service["selector"].items() <= pod["metadata"]["labels"].items() for pod in pods)
    hosts = [f"{pod['spec']['hostname']}.{pod['spec']['subdomain']}" for pod in pods]
    for rank, pod in enumerate(pods):
        told = {"NNODES": 2, "NODE_RANK": rank, "NPROC_PER_NODE": 1, "MASTER_ADDR": hosts[0], "MASTER_PORT": 29500}
        told |= {f"PET_{name}": value for name, value in told.items()}
        told |= {"WORLD_SIZE": 2, "RANK": rank, "LOCAL_RANK": 0, "GPUYARD_HOSTS": ",".join(hosts)}
        told |= {"NCCL_SOCKET_IFNAME": "eth0", "GLOO_SOCKET_IFNAME": "eth0"}
        values = cluster.kubelet.environment(pod)
        assert {name: values[name] for name in told} == {name: str(value) for name, value in told.items()}


def test_no_end_of_a_pod_makes_a_second_one_and_only_the_home_outlasts_the_work(cluster):
    kubelet = cluster.kubelet
    for name in ("gpu-01", "gpu-02"):
        kubelet.add_node(name, gpus=8)
    endings = {
        "failed": lambda pod: kubelet.end(pod, 1),
        "evicted": kubelet.evict,
        "drained": cluster.drain,
        "forced": lambda pod: cluster.delete("pods", pod["metadata"]["name"], gracePeriodSeconds=0),
        "member": kubelet.run_out_of_memory,
    }
    secret = {"env": {"A": "b"}, "with_": {"login": LOGIN, "settings": Settings(home_access="ReadWriteMany")}}
    start(cluster, launch("notebook", home=HomePlace(), class_folder="class", **secret))
    pods = {name: start(cluster, launch(name, task=TASK, servers=1 + (name == "member"), **secret)) for name in endings}
    wait_until(lambda: len(kubelet.started) == 7)
    for name, end in endings.items():
        end(pods[name][0])

    def has_failed(job):
        return any(each["type"] == "Failed" for each in job["status"].get("conditions", []))

    wait_until(lambda: all(map(has_failed, cluster.list("jobs"))))
    assert len(kubelet.started) == 7
    assert [pod["metadata"]["name"] for pod in cluster.bound_pods()] == ["notebook"]
    pull = json.loads(base64.b64decode(cluster.get("secrets", "failed-login")["data"][".dockerconfigjson"]))
    assert pull == {"auths": {LOGIN.address: {"username": "robot", "password": "pull-secret"}}}

    cluster.delete("jobs", None)
    cluster.delete("pods", "notebook")
    wait_until(lambda: not cluster.leftovers() and len(cluster.list("networkpolicies")) == 2, timeout_s=90)
    [claim] = cluster.list("persistentvolumeclaims")
    assert claim["metadata"].keys().isdisjoint({"ownerReferences", "deletionTimestamp"})


def test_a_members_pod_that_fails_takes_no_other_with_its_outputs_and_gets_no_second(cluster):
    for name in ("gpu-01", "gpu-02"):
        cluster.kubelet.add_node(name)
    failed, other = start(cluster, launch("gang", servers=2, task=TASK))
    wait_until(lambda: len(cluster.kubelet.started) == 2)
    cluster.kubelet.evict(failed)
    wait_until(lambda: cluster.get("jobs", "gang")["status"].get("failedIndexes") == "0")
    [left] = cluster.bound_pods()
    assert (left["metadata"]["uid"], left["metadata"].get("deletionTimestamp")) == (other["metadata"]["uid"], None)


def test_a_pod_goes_to_the_model_the_instance_and_the_nodes_that_it_may_have(cluster):
    kubelet, ours = cluster.kubelet, {"team": "ours"}
    taints = [{"key": key, "effect": "NoSchedule"} for key in ("nvidia.com/gpu", "dedicated")]
    kubelet.add_node("a100", labels=ours)
    kubelet.add_node("h100-theirs", model="NVIDIA-H100-PCIe")
    kubelet.add_node("h100", model="NVIDIA-H100-PCIe", labels=ours, taints=taints)
    kubelet.add_node("sliced", gpus=0, labels=ours, **{"nvidia.com/mig-1g.10gb": "7"})
    cluster.plane.create({"kind": "RuntimeClass", "metadata": {"name": cluster.namespace}, "handler": "nvidia"})
    settings = Settings(node_selector=ours, tolerations=("dedicated",), runtime_class=cluster.namespace)

    # Its limit is more than any node has, and it reserves none of it.
    wishes = {"settings": settings, "products": ("NVIDIA-H100-PCIe",), "planned_nodes": ("h100-theirs", "a100")}
    [whole] = start(cluster, launch("whole", gpus=4, cpus=1000, with_=wishes))
    mig = MigPlacement(profile="1g.10gb", slice_start=0, slice_count=1)
    [part] = start(cluster, launch("part", mig=mig, with_={"settings": settings}))
    assert (whole["spec"]["nodeName"], part["spec"]["nodeName"]) == ("h100", "sliced")
    assert whole["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "1k", "nvidia.com/gpu": "4"}
    assert whole["spec"]["runtimeClassName"] == cluster.namespace
    assert "runtimeClassName" not in files_pod("p1", settings, OWNER)["spec"]  # it may get a node with no GPU


@pytest.mark.parametrize(("gpus", "visible"), [(0, {"NVIDIA_VISIBLE_DEVICES": "void"}), (2, {})])
def test_only_a_pod_with_no_gpu_is_told_to_see_none_and_no_user_changes_that(gpus, visible):
    env = container(launch(gpus=gpus, env=dict.fromkeys(RESERVED_ENV, "all")))["env"]
    blank = dict.fromkeys(RESERVED_ENV - {"NVIDIA_VISIBLE_DEVICES"}, "")
    assert {each["name"]: each.get("value") for each in env if each["name"] in RESERVED_ENV} == blank | visible


def test_a_command_follows_the_entrypoint_or_replaces_it_and_none_gets_a_terminal():
    def how(**spec):
        made = container(launch(**spec))
        return {key: made[key] for key in ("command", "args", "workingDir", "tty") if key in made}

    assert how() == {"tty": True}
    assert how(task=TASK) == {}
    assert how(command=("a",)) == {"args": ["a"], "workingDir": "/local/student-01"}
    coded = replace(TASK, code_id="a" * 64)
    assert how(command=("a",), skip_entrypoint=True, task=coded) == {"command": ["a"], "workingDir": "/code"}


def test_a_pod_gets_only_its_own_parts_of_its_owners_claim():
    def parts(launch):
        return {
            path: each.get("subPath") or each["subPathExpr"]
            for path, each in mounts(launch).items()
            if each["name"] == "claim"
        }

    shared = {"settings": Settings(home_access="ReadWriteMany")}
    assert parts(launch()) == parts(launch(task=TASK, servers=2)) == {}
    assert parts(launch(home=HomePlace(), task=TASK)) == {"/home/student-01": "home", "/outputs": "outputs/work0"}
    assert parts(launch(home=HomePlace(), class_folder="$(HOME)")) == {"/home/student-01": "home/$(HOME)"}
    assert parts(launch(task=TASK, servers=2, with_=shared)) == {"/outputs": "outputs/work0-$(JOB_COMPLETION_INDEX)"}


@pytest.mark.parametrize("username", ["a", "_", "0._@-", "jo.doe@example.org", "a" * 64, "a." * 32])
def test_any_owner_and_any_name_give_valid_names_and_labels_of_their_own(username):
    assert re.fullmatch(USERNAME, username)
    owner = replace(OWNER, username=username)
    work = launch(owner=owner, home=HomePlace())
    work = replace(work, spec=replace(work.spec, name=AWKWARD))
    for each in (*objects.lasting(work), objects.main(work)):
        for word in (each["metadata"]["name"], *each["metadata"]["labels"].values()):
            assert re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", word)
    alike = [owner, replace(owner, uid=1234), replace(owner, username=f"{username}.")]
    assert len(set(map(claim_name, alike))) == 3

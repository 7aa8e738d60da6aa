"""What nodes offer and pods take."""

import msgspec
import pytest

from gpuyard.kube import fate
from gpuyard.kube.launch import Settings, resource_for
from gpuyard.kube.nodes import Offer, Use, machine_of, quantity, use_of
from gpuyard.kube.seen import Job, Node, Pod

GPU = "nvidia.com/gpu"


def asking(gpus=0, cpu="0", **rest):
    return {"resources": {"requests": {GPU: str(gpus), "cpu": cpu}}, **rest}


def use(status=(), metadata=(), **spec):
    pod = {"metadata": dict(metadata), "spec": {"nodeName": "n", **spec}, "status": dict(status)}
    return use_of(msgspec.convert(pod, Pod))


def test_quantities_are_read_as_kubernetes_writes_them():
    texts = {"2": 2, "1500m": 1.5, "1Gi": 2**30, "1.5k": 1500, "12e6": 12e6, "1E": 2**53, "": None, "lots": None}
    assert {text: quantity(text) for text in texts} == texts


def test_init_containers_count_one_at_a_time_and_sidecars_throughout():
    sidecar = asking(1, "1", restartPolicy="Always")
    assert use(containers=[asking(1), asking(2)]).gpus == ((GPU, 3),)
    assert use(containers=[asking(1)], initContainers=[asking(4), asking(2)]).gpus == ((GPU, 4),)
    assert use(containers=[asking(1, "2")], initContainers=[sidecar, asking(2)]) == Use("n", 3000, 0, ((GPU, 3),))
    assert use(containers=[asking(1)], initContainers=[asking(2), sidecar]).gpus == ((GPU, 2),)


def test_a_pods_own_request_and_its_overhead_count():
    own = {"requests": {"cpu": "4", "memory": "1Gi"}}
    assert use(containers=[asking(0, "1")], resources=own, overhead={"cpu": "250m"}) == Use("n", 4250, 1024, ())


def test_a_pod_counts_from_its_binding_until_it_has_finished():
    assert use(containers=[asking(1)], nodeName=None) is None
    assert use({"phase": "Failed"}, containers=[asking(1)]) is None
    assert use(metadata={"deletionTimestamp": "2026-01-05T09:00:00Z"}, containers=[asking(1)]).gpus == ((GPU, 1),)


@pytest.mark.parametrize(
    "name", ["NVIDIA A100-SXM4-40GB", "NVIDIA A100-PCIE-40GB", "NVIDIA H100 80GB HBM3", "Tesla T4"]
)
def test_a_model_has_the_name_that_an_agent_would_report(name):
    assert Offer(resource=GPU, capacity=1, allocatable=1, product=name.replace(" ", "-")).model == name


@pytest.mark.parametrize("profile", [None, "1g.5gb", "1g.10gb+me"])
def test_a_mig_profile_and_its_resource_lead_to_each_other(profile):
    assert Offer(resource=resource_for(profile), capacity=1, allocatable=1).mig_profile == profile


def test_a_node_outside_the_selector_is_not_offered_and_what_it_does_not_say_is_unknown():
    node = msgspec.convert({"metadata": {"labels": {"team": "a"}}, "status": {"capacity": {GPU: "2"}}}, Node)
    machine = machine_of(node, Settings())
    assert (machine.is_offered, machine.is_ready, machine.host.cpu_count, machine.offers[0].model) == (
        True,
        False,
        None,
        None,
    )
    assert not machine_of(node, Settings(node_selector={"team": "b"})).is_offered


def test_a_job_remembers_which_members_succeeded():
    job = msgspec.convert({"status": {"completedIndexes": "0,2-4"}}, Job)
    assert [rank for rank in range(6) if fate.has_succeeded(job, rank)] == [0, 2, 3, 4]


def test_a_sidecar_that_the_cluster_put_in_does_not_keep_work_from_ending():
    end = {"terminated": {"exitCode": 0, "startedAt": "2026-01-05T09:00:00Z"}}
    status = {"phase": "Running", "containerStatuses": [{"name": "main", "state": end}]}
    pod = msgspec.convert({"spec": {"nodeName": "n", "containers": [{}, {}]}, "status": status}, Pod)
    assert (fate.is_over(pod), fate.cause_of_end(pod), fate.exit_of(pod).exit_code) == (True, None, 0)


def pod_with(state, **status):
    status = {"containerStatuses": [{"name": "main", "state": state}], **status}
    return msgspec.convert({"spec": {"nodeName": "n"}, "status": status}, Pod)


@pytest.mark.parametrize(
    ("reason", "message", "has_failed"),
    [
        ("ErrImagePull", "x: not found", True),
        ("ImagePullBackOff", 'Back-off pulling image "x": ErrImagePull: x: not found', True),
        ("ErrImagePull", "pull QPS exceeded", False),
        ("ImagePullBackOff", 'Back-off pulling image "x": ErrImagePull: pull QPS exceeded', False),
        ("ImagePullBackOff", 'Back-off pulling image "x"', False),
    ],
)
def test_a_pull_that_the_node_itself_holds_back_has_not_failed(reason, message, has_failed):
    assert bool(fate.failed_pull(pod_with({"waiting": {"reason": reason, "message": message}}))) is has_failed


@pytest.mark.parametrize(
    "pod",
    [
        pod_with(
            {"terminated": {"exitCode": 255, "reason": "Unknown", "startedAt": "2026-01-05T09:00:00Z"}}, phase="Failed"
        ),
        pod_with(
            {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "startedAt": None}}, phase="Failed"
        ),
        pod_with({"waiting": {"reason": "ContainerCreating"}}, phase="Failed"),
        pod_with({}, phase="Failed", reason="UnexpectedAdmissionError", message="Pod was rejected: no healthy devices"),
        pod_with({}, phase="Failed", reason="OutOfnvidia.com/gpu"),
        pod_with(
            {}, phase="Failed", reason="Terminated", message="Pod was terminated in response to imminent node shutdown."
        ),
    ],
)
def test_work_that_ran_when_its_node_restarted_is_lost_and_has_not_failed_to_start(pod):
    assert fate.cause_of_end(pod, has_run=True).code == "node-lost"

"""Launches to build objects from, and the steps by which a pool starts one."""

from gpuyard.kube import objects
from gpuyard.kube.launch import Launch
from gpuyard.protocol.workloads import ContainerSpec, Owner, TaskRun
from tests.lab.control_plane import path_of, resource_of

OWNER = Owner(username="student-01", uid=50001, gid=50001, groups=(2000,))
TASK = TaskRun(task_id="t1", attempt=1)


def launch(name="work", *, servers=1, gpus=1, with_=None, **spec):
    slots = tuple(f"slot-{number}" for number in range(gpus))
    return Launch(
        pool_id="p1",
        namespace="unused",
        name=name,
        attempt_id=f"attempt-of-{name}",
        workload_ids=tuple(f"{name}{rank}" for rank in range(servers)),
        spec=ContainerSpec(**{"name": name, "owner": OWNER, "image": "ubuntu:24.04", "gpu_uuids": slots} | spec),
        **with_ or {},
    )


def make(cluster, launch):
    """With the pool's rights alone. Pod Security only warns of a Job's template, so no warning may come."""
    with cluster.plane.client(cluster.token) as pool:

        def create(body, *also):
            path = path_of(resource_of(body["kind"]), cluster.namespace)
            answer = pool.post(path, json=body, params={"fieldValidation": "Strict"})
            assert answer.status_code in (201, *also), answer.text
            assert "Warning" not in answer.headers, answer.headers["Warning"]
            return answer.json()

        for body in objects.lasting(launch):
            create(body, 409)
        for body in objects.owned(launch, create(objects.main(launch))["metadata"]["uid"]):
            create(body)


def release(cluster, launch):
    resource, spec = ("jobs", {"suspend": False}) if launch.spec.task else ("pods", {"schedulingGates": None})
    cluster.patch(resource, launch.name, {"spec": spec})


def start(cluster, launch):
    """Its pods, once they are placed, by rank."""
    make(cluster, launch)
    release(cluster, launch)
    pods = cluster.bound_pods(launch.servers, labelSelector=f"gpuyard.io/launch={launch.name}")
    return sorted(pods, key=lambda pod: pod["metadata"]["name"])

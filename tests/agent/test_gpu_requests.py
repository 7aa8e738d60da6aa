"""What Docker is asked for. No engine that runs here has CDI, so that part is read from the request."""

import resource

from gpuyard.agent.docker import sharing
from gpuyard.agent.docker.request import create_request
from gpuyard.agent.edges import NewContainer
from gpuyard.protocol.workloads import ContainerSpec, GpuShare, Owner

QUARTER = GpuShare(thousandths=250, memory_mib=10240)


def request(cdi=frozenset(), replaces=None, **fields):
    spec = ContainerSpec(name="n", owner=Owner(username="member1", uid=50001, gid=50001), image="i", **fields)
    nodes = ("/dev/nvidia3", "/dev/nvidiactl")
    new = NewContainer(
        name="n", workload_id="w", image="i", network="gy", spec=spec, device_nodes=nodes, volumes_from=replaces
    )
    return create_request(new, cdi)


def test_cdi_is_used_only_where_the_engine_offers_every_gpu():
    offered = {"nvidia.com/gpu=GPU-a", "nvidia.com/gpu=all"}
    with_cdi = request(offered, gpu_uuids=("GPU-a",))["HostConfig"]
    assert (with_cdi["DeviceRequests"], with_cdi["Devices"]) == (
        [{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=GPU-a"]}],
        [],
    )
    without = request(offered, gpu_uuids=("GPU-a", "GPU-b"))["HostConfig"]
    assert without["DeviceRequests"] == [{"DeviceIDs": ("GPU-a", "GPU-b"), "Capabilities": [["gpu"]]}]
    assert [device["PathOnHost"] for device in without["Devices"]] == ["/dev/nvidia3", "/dev/nvidiactl"]


def test_frameworks_are_told_the_share_and_the_owner_has_the_last_word():
    env = request(gpu_uuids=("GPU-a",), share=QUARTER, env={"TF_FORCE_GPU_ALLOW_GROWTH": "false"})["Env"]
    assert {"XLA_PYTHON_CLIENT_MEM_FRACTION=0.2375", "GPUYARD_GPU_MEMORY_MIB=10240"} < set(env)
    assert [each for each in env if each.startswith("TF_")] == ["TF_FORCE_GPU_ALLOW_GROWTH=false"]


def test_a_whole_gpu_does_not_inherit_the_limits_of_an_earlier_share():
    assert set(sharing.share_variables(QUARTER)) == set(sharing.NAMES)
    assert set(sharing.NAMES) < set(request(gpu_uuids=("GPU-a",), replaces="old")["Env"])


def test_the_limit_on_open_files_is_not_left_to_the_engine():
    most = min(524288, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    assert request()["HostConfig"]["Ulimits"] == [{"Name": "nofile", "Soft": most, "Hard": most}]

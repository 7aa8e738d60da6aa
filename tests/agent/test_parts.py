"""What the lab cannot produce: newer engines, NVIDIA's runtime, other registries, and abuse on a large scale."""

import asyncio
from datetime import UTC, datetime
from ipaddress import IPv4Network

import msgspec
import pytest

from gpuyard.agent.docker.inspection import Inspection
from gpuyard.agent.docker.pull import explain
from gpuyard.agent.gpus.latest import Gpus
from gpuyard.agent.link.trimming import bounded, encode
from gpuyard.agent.networks import POOLS, free_subnets
from gpuyard.agent.workloads.spec import objection
from gpuyard.gpu.reading import GpuProcess, GpuReading, MigInstance
from gpuyard.protocol.facts import ContainerFacts, HostLoad
from gpuyard.protocol.link import MAX_MESSAGE_BYTES, Inventory, Report
from gpuyard.protocol.workloads import RESERVED_ENV, Owner
from tests.agent.orders import start

NOW = datetime(2026, 1, 5, tzinfo=UTC)


class TwoGpus:
    def __init__(self):
        self.answers = asyncio.Event()
        self.answers.set()

    async def read(self):
        await self.answers.wait()
        return [
            GpuReading(index=0, minor=3, uuid="GPU-a", sampled_at=NOW),
            GpuReading(index=1, minor=0, uuid="GPU-b", sampled_at=NOW, mig_instances=(MigInstance(uuid="MIG-c"),)),
        ]


@pytest.mark.parametrize(
    ("host_config", "env", "seen"),
    [
        ({"DeviceRequests": [{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=1", "example.org/fpga=0"]}]}, [], "b"),
        ({"DeviceRequests": [{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=all"]}]}, [], "ab"),
        ({"DeviceRequests": [{"Driver": "amd", "Count": -1, "Capabilities": [["gpu"]]}]}, [], ""),
        ({"Privileged": True}, [], "ab"),
        ({"Runtime": "nvidia"}, ["NVIDIA_VISIBLE_DEVICES=all"], "ab"),
        ({"Runtime": "nvidia"}, ["NVIDIA_VISIBLE_DEVICES=MIG-c,7"], "b"),
        ({"Runtime": "nvidia"}, ["NVIDIA_VISIBLE_DEVICES=1:0"], "b"),
        ({"Runtime": "nvidia"}, ["NVIDIA_VISIBLE_DEVICES=void", "CUDA_VERSION=8.0"], ""),
        ({"Runtime": "nvidia"}, ["CUDA_VERSION=8.0"], "ab"),
        (
            {"Runtime": "nvidia", "DeviceRequests": [{"Driver": "nvidia", "Count": 1}]},
            ["NVIDIA_VISIBLE_DEVICES=all"],
            "a",
        ),
    ],
)
async def test_a_container_is_counted_on_the_gpus_that_it_can_see(host_config, env, seen):
    state = {"Running": True, "Pid": 1, "ExitCode": 0, "OOMKilled": False, "StartedAt": NOW, "FinishedAt": NOW}
    answer = {"Id": "1", "Name": "/c", "Image": "i", "State": state, "Config": {"Env": env}, "HostConfig": host_config}
    gpus = Gpus(TwoGpus(), lambda: None)
    await gpus.refresh()
    assert gpus.uuids(msgspec.convert(answer, Inspection).container().gpus) == tuple(f"GPU-{x}" for x in seen)


async def test_a_reading_that_does_not_return_holds_up_no_report():
    gpus = Gpus(source := TwoGpus(), lambda: None)
    await gpus.refresh()
    source.answers.clear()
    await gpus.refresh()
    gpus.cancel()
    assert gpus.minors({"GPU-a"}) == [3]


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("pull access denied for app, repository does not exist or may require 'docker login'", "image-not-found"),
        ('Head "https://registry.example.org/v2/app/manifests/1": no basic auth credentials', "registry-denied"),
        ("no matching manifest for linux/arm64 in the manifest list entries", "wrong-platform"),
        ("toomanyrequests: You have reached your pull rate limit", "registry-busy"),
        ("dial tcp: lookup registry.example.org: no such host", "registry-unreachable"),
        ("write /var/lib/docker/tmp/GetImageBlob1: no space left on device", "disk-full"),
        ("denied:1 has an unknown media type", "pull-failed"),
    ],
)
def test_a_failed_pull_is_named_by_its_cause(message, code):
    assert explain("denied:1", message).problem.code == code


@pytest.mark.parametrize(
    "spec",
    [
        *({"env": {name: ""}} for name in sorted(RESERVED_ENV)),
        {"env": {"NVIDIA_VISIBLE_DEVICES=all,": "0"}},
        {"gpu_uuids": ("GPU-a,0",)},
        {"owner": Owner(username="root", uid=0, gid=20001)},
        {"image": "../containers/json"},
        {"memory_mib": 0},
    ],
)
def test_the_agent_itself_refuses_a_spec_that_would_widen_a_container(spec):
    assert objection(start().spec) is None
    assert objection(start(**spec).spec) is not None


def test_no_message_passes_the_limit_and_the_largest_processes_stay():
    processes = tuple(GpuProcess(pid=n, used_memory_mib=n, name="\1" * 4096, command="\1" * 10**5) for n in range(300))
    gpus = bounded([GpuReading(index=index, sampled_at=NOW, processes=processes) for index in range(16)])
    data = encode(Report(at=NOW, load=HostLoad(), gpus=gpus))
    assert len(data) <= MAX_MESSAGE_BYTES
    assert [gpu.processes[0].pid for gpu in msgspec.json.decode(data, type=Report).gpus] == [299] * 16

    containers = [
        ContainerFacts(id=str(n), name="n" * 999, image="", image_id="", running=n == 9999) for n in range(10**4)
    ]
    data = encode(Inventory(docker=None, containers=tuple(containers)))
    assert len(data) <= MAX_MESSAGE_BYTES
    assert containers[-1] in msgspec.json.decode(data, type=Inventory).containers


def test_a_subnet_hides_no_route():
    taken = [IPv4Network("10.213.0.0/23"), IPv4Network("10.213.2.7/32")]
    assert next(free_subnets(taken)) == IPv4Network("10.213.3.0/24")
    assert list(free_subnets(POOLS)) == []

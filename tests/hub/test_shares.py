import pytest

from gpuyard.gpu.reading import GpuProcess
from tests.hub.harness import ok, refused
from tests.lab import wait_until


def gpu_of(hub, server):
    [gpu] = hub.row(server)["gpus"]
    return gpu["availability"], gpu["free_share"]


def stop(hub, server, container):
    ok(hub.admin.post(f"/containers/{container['id']}/stop"))
    server.tell(server.order(container, "stopped"), "exited")
    hub.await_state(container, "stopped")


def test_shares_fill_one_gpu_and_the_last_to_leave_frees_it(hub):
    server = hub.server(gpus=1)
    half = hub.running(server, gpu_share=0.5)
    assert half["share"] == {"fraction": 0.5, "memory_mib": 20230}
    assert gpu_of(hub, server) == ("shared", 0.5)
    refused(hub.ask_for_one(), 409, "no-free-gpus")
    by_memory = hub.running(server, gpu_memory_mib=20230)
    assert by_memory["gpu_uuids"] == half["gpu_uuids"]
    assert gpu_of(hub, server) == ("allocated", 0)
    refused(hub.ask_for_one(gpu_share=0.01), 409, "no-free-share")
    assert ok(hub.admin.get("/overview"))["holders"][0]["gpus"] == 1

    for container in (half, by_memory):
        stop(hub, server, container)
    assert gpu_of(hub, server) == ("free", 1)


def test_outside_work_on_a_shared_gpu_keeps_more_shares_away(hub):
    server = hub.server(gpus=1)
    hub.running(server, gpu_share=0.25)
    server.set_gpu(0, memory_used_mib=9000, processes=(GpuProcess(pid=7, type="C", used_memory_mib=9000),))
    wait_until(lambda: gpu_of(hub, server) == ("allocated", 0))
    assert hub.ask_for_one(gpu_share=0.25).status_code == 409


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"gpu_share": 1}, "gpu_share"),
        ({"gpu_share": 0.5, "gpus": 2}, "so gpus must be 1"),
        ({"gpu_share": 0.5, "gpu_memory_mib": 100}, "both gpu_share and gpu_memory_mib"),
    ],
)
def test_a_share_that_makes_no_sense_is_refused(hub, fields, cause):
    assert cause in refused(hub.ask_for_one(**fields), 422, "invalid")


def test_a_stopped_container_starts_at_another_size_and_a_refusal_changes_nothing(hub):
    server = hub.server(gpus=2)
    container = hub.running(server, gpu_share=0.5, cpus=2)
    start = f"/containers/{container['id']}/start"
    for body, held in [({"gpus": 2}, 2), ({"gpus": 0}, 0), ({}, 0), ({"gpu_share": 0.1}, 1)]:
        stop(hub, server, container)
        assert hub.admin.post(start, json={"gpus": 3}).status_code == 409
        started = ok(hub.admin.post(start, json=body))
        assert (len(started["gpu_uuids"]), started["gpu_share"], started["cpus"]) == (held, body.get("gpu_share"), 2)
        server.tell(server.order(container), "running")

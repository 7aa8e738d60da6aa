from datetime import UTC, datetime

from gpuyard.gpu.health import LOST
from gpuyard.gpu.reading import GpuProcess
from gpuyard.hub.overview.survey import IDLE_AFTER_S
from gpuyard.protocol.facts import ContainerFacts
from tests.hub.harness import ok
from tests.lab import wait_until


def overview(client, ready):
    def fetched():
        answer = ok(client.get("/overview"))
        return ready(answer) and answer

    return wait_until(fetched)


def test_it_says_what_is_free_what_is_broken_who_holds_what_and_who_waits(hub):
    large, gone = hub.server("a", gpus=5), hub.server("b", gpus=1, model="NVIDIA T4")
    gone.close()
    hub.await_status(gone, "offline")
    member = hub.user("member1")
    hub.running(large, member, gpus=2)
    large.set_gpu(2, processes=(GpuProcess(pid=1, type="C", user="lab"),))
    large.set_gpu(3, health="lost", fault=LOST)
    hub.run(member, gpus=4, name="large", wait=True)

    seen = overview(hub.user("viewer1", "viewer"), lambda answer: answer["trouble_count"] == 2 and answer["waiting"])
    assert [server["states"] for server in seen["map"]] == [
        ["allocated", "allocated", "outside", "broken", "free"],
        ["offline"],
    ]
    assert [(model["name"], model["free"], model["total"]) for model in seen["models"]] == [
        ("NVIDIA A100-SXM4-40GB", 1, 5),
        ("NVIDIA T4", 0, 1),
    ]
    assert [trouble["kind"] for trouble in seen["troubles"]] == ["gpu-fault", "offline"]
    assert [(each["name"], each["outside"], each["gpus"]) for each in seen["holders"]] == [
        ("member1", False, 2),
        ("lab", True, 1),
    ]
    assert [(each["name"], each["owner"]) for each in seen["waiting"]] == [("large", "member1")]


def test_the_checklist_follows_the_hub_from_no_server_to_a_running_container(hub):
    def reaches(**fields):
        overview(hub.admin, lambda answer: fields.items() <= answer["checklist"].items())

    reaches(step="add-server")
    first = hub.server("a", gpus=1)
    reaches(step="start-container", gpus=1)
    first.set_gpu(0, health="lost", fault=LOST)
    reaches(step="mend-server", server_id=first.id, hindrance="a cannot run work on its GPUs.")
    first.set_inventory(docker=None)
    reaches(step="mend-server", hindrance="a has no working Docker.")
    plain = hub.server("b", gpus=0)
    reaches(step="start-container", gpus=0)

    ok(hub.admin.patch("/settings/overview", json={"checklist": False}))
    overview(hub.admin, lambda answer: answer["checklist"] is None)
    ok(hub.admin.patch("/settings/overview", json={"checklist": True}))
    overview(hub.admin, lambda answer: answer["checklist"])
    plain.tell(plain.order(hub.run(gpus=0)), "running", started_at=datetime.now(UTC))
    overview(hub.admin, lambda answer: answer["checklist"] is None)


def test_outside_work_goes_by_its_user_or_as_root_by_its_container(hub):
    puppet = hub.server(gpus=3)
    by_hand = ContainerFacts(id="c" * 64, name="old-training", image="x", image_id="x", running=True)
    puppet.set_inventory(containers=(by_hand,))
    desktop = GpuProcess(pid=9, type="G", name="Xorg", user="gdm", used_memory_mib=900)
    for index, (user, container_id) in enumerate([("root", by_hand.id), ("lab", by_hand.id), ("root", None)]):
        puppet.set_gpu(index, processes=(desktop, GpuProcess(pid=1, type="C", user=user, container_id=container_id)))
    wait_until(lambda: [gpu["outsider"] for gpu in hub.row(puppet)["gpus"]] == ["old-training", "lab", "root"])
    gpus = ok(hub.admin.get(f"/servers/{puppet.id}/gpus"))
    assert [gpu["processes"][1]["container_name"] for gpu in gpus] == ["old-training", "old-training", None]


def test_an_allocated_gpu_is_idle_after_a_minute_without_use_and_unknown_use_is_not_idle(hub):
    puppet = hub.server()
    idle, _unknown = hub.running(puppet), hub.running(puppet)
    puppet.set_gpu(0, gpu_percent=0)
    server = hub.inside.fleet.get(puppet.id)
    wait_until(lambda: server.idle_since_s)
    assert ok(hub.admin.get("/overview"))["idle"] == []
    server.idle_since_s = {uuid: since_s - IDLE_AFTER_S for uuid, since_s in server.idle_since_s.items()}
    seen = overview(hub.admin, lambda answer: answer["idle"])
    assert ([each["id"] for each in seen["idle"]], seen["map"][0]["states"]) == (
        [idle["id"]],
        ["idle", "allocated"],
    )
    puppet.set_gpu(0, gpu_percent=60)
    overview(hub.admin, lambda answer: not answer["idle"])

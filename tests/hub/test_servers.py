from gpuyard.gpu.reading import GpuProcess
from gpuyard.hub.builds.tables import Build, OwnImage
from gpuyard.protocol.builds import tag_of
from gpuyard.protocol.calls import ClearedImages, SparedImage
from gpuyard.protocol.facts import ContainerFacts, ImageFacts, Problem
from gpuyard.protocol.health import Disk, DiskUser, Finding
from gpuyard.protocol.link import Checkup, Statuses
from tests.hub.harness import ok, refused
from tests.lab import wait_until


def container(id, *gpu_uuids, running=True):
    return ContainerFacts(id=id, name=id, image="app", image_id="sha256:a", running=running, gpu_uuids=gpu_uuids)


def test_a_server_is_online_only_once_its_inventory_and_first_reading_are_in(hub):
    puppet = hub.puppet()
    puppet.connect(tell_all=False)
    puppet.send(Statuses(workloads=()))
    puppet.report()
    wait_until(lambda: hub.row(puppet)["cpu_percent"])
    assert hub.row(puppet)["status"] == "offline"
    refused(hub.admin.post("/containers", json={"image": "busybox"}), 409, "server-unavailable")
    puppet.send(puppet.inventory)
    hub.await_status(puppet, "online")


def test_a_row_gives_free_memory_and_its_percentage_without_the_reserved_part(hub):
    puppet = hub.server()
    puppet.set_gpu(1, memory_total_mib=None, memory_used_mib=None)
    puppet.set_gpu(0, memory_used_mib=1024)
    wait_until(lambda: hub.row(puppet)["gpus"][0]["memory_used_mib"])
    row = hub.row(puppet)
    figures = [[gpu[key] for key in ("ordinal", "memory_free_mib", "memory_percent")] for gpu in row["gpus"]]
    assert figures == [[1, 39436, 2.53], [2, None, None]]
    assert (row["ip_address"], row["cpu_percent"], row["memory_percent"]) == ("192.0.2.7", 12.5, 40.1)
    first = ok(hub.admin.get(f"/servers/{puppet.id}/gpus"))[0]
    assert (first["id"], first["index"]) == (1, 0)
    assert first["utilization"]["memory"] == {"total": 40960, "reserved": 500, "used": 1024}
    assert first["sampled_at"].endswith("Z")


def test_a_silent_server_goes_offline_and_comes_back_by_itself(hub):
    puppet = hub.server()
    puppet.silent = True
    hub.await_status(puppet, "offline")
    assert wait_until(lambda: hub.log("server.offline"))[0]["detail"] == "It was silent for 10 s."
    puppet.connect()
    hub.await_status(puppet, "online")


def test_a_message_that_cannot_be_read_ends_that_link_alone(hub):
    faulty, healthy = hub.server("faulty"), hub.server("healthy")
    faulty.send({"type": "report", "gpus": "many"})
    assert "cannot be read" in wait_until(lambda: hub.log("server.offline"))[0]["detail"]
    assert (hub.row(faulty)["status"], hub.row(healthy)["status"]) == ("offline", "online")


def test_after_a_restart_an_offline_server_has_its_gpus_and_no_figures(hub):
    puppet = hub.server()
    puppet.close()
    hub.await_status(puppet, "offline")
    before = hub.row(puppet)
    hub.stop()
    hub.start()
    after = hub.row(puppet)
    assert after["last_online_at"] == before["last_online_at"]
    assert [(gpu["uuid"], gpu["memory_used_mib"], gpu["container_count"]) for gpu in after["gpus"]] == [
        ("GPU-gpu-01-0", None, None),
        ("GPU-gpu-01-1", None, None),
    ]


def test_the_container_count_includes_those_started_by_hand(hub):
    puppet = hub.server()
    first, second = (gpu.uuid for gpu in puppet.gpus)
    puppet.set_gpu(0, processes=(GpuProcess(pid=1, container_id="a"), GpuProcess(pid=2, container_id="privileged")))
    puppet.set_inventory(containers=(container("a", first, second), container("ended", second, running=False)))
    wait_until(lambda: [gpu["container_count"] for gpu in hub.row(puppet)["gpus"]] == [2, 1])


def test_a_server_without_a_driver_or_docker_says_so(hub):
    puppet = hub.puppet(gpus=0)
    puppet.gpu_problem = Problem(code="no-driver", detail="No NVIDIA driver is installed.")
    puppet.connect()
    puppet.set_inventory(docker=None, docker_problem=Problem(code="no-docker", detail="Docker is not running."))
    wait_until(lambda: [problem["code"] for problem in hub.row(puppet)["problems"]] == ["no-driver", "no-docker"])
    assert hub.row(puppet)["status"] == "online"
    refused(hub.admin.get(f"/servers/{puppet.id}/gpus"), 409, "no-driver")
    refused(hub.admin.get(f"/servers/{puppet.id}/images"), 409, "no-docker")
    sentence = refused(hub.admin.post("/containers", json={"image": "busybox", "gpus": 0}), 409, "server-unavailable")
    assert sentence == "gpu-01 has no working Docker."

    puppet.send(Checkup(findings=(Finding(check="driver", code="no-gpu", verdict="warning", detail="It has none."),)))
    wait_until(lambda: [problem["code"] for problem in hub.row(puppet)["problems"]] == ["no-docker"])
    assert ok(hub.admin.get(f"/servers/{puppet.id}/gpus")) == []


def test_only_admins_and_its_owner_see_the_arguments_of_a_process(hub):
    puppet, owner, other = hub.server(), hub.user("member1"), hub.user("member2")
    mine = hub.run(owner)
    puppet.tell(puppet.order(mine), "running")
    docker_id = hub.await_state(mine, "running")["docker_id"]
    inside = GpuProcess(pid=1, name="python", command="python --key=1", container_id=docker_id)
    puppet.set_gpu(0, processes=(inside, GpuProcess(pid=2, name="python", command="python --key=2", user="member2")))

    def seen_by(client):
        return [(p["owner"], p["command"]) for p in ok(client.get(f"/servers/{puppet.id}/gpus"))[0]["processes"]]

    assert wait_until(lambda: seen_by(hub.admin)) == [("member1", "python --key=1"), (None, "python --key=2")]
    assert seen_by(owner) == [("member1", "python --key=1"), (None, None)]
    assert seen_by(other) == [("member1", None), (None, None)]


def test_a_name_is_text_and_is_not_shared(hub):
    first, second = hub.puppet("a"), hub.puppet("b")
    name = "<b>'; DROP TABLE servers; -- 伺服器"
    assert ok(hub.admin.patch(f"/servers/{first.id}", json={"name": name}))["name"] == name
    refused(hub.admin.patch(f"/servers/{second.id}", json={"name": name}), 409, "server-name-taken")
    refused(hub.admin.patch(f"/servers/{second.id}", json={"name": "x" * 10_000}), 422, "invalid")
    assert hub.row(second)["name"] == "b"


def test_images_are_listed_one_row_a_tag(hub):
    puppet = hub.server()
    tagged = ImageFacts(id="sha256:a", tags=("host:5000/app:2", "app:1"))
    puppet.set_inventory(images=(ImageFacts(id="sha256:b"), tagged), containers=(container("c", running=False),))
    items = wait_until(lambda: ok(hub.admin.get(f"/servers/{puppet.id}/images"))["items"])
    assert [(item["repository"], item["tag"], item["in_use"]) for item in items] == [
        ("app", "1", True),
        ("host:5000/app", "2", True),
        (None, None, False),
    ]


def test_a_listed_kept_or_large_own_image_has_the_name_that_people_know_unless_it_is_private(hub):
    puppet, name, (new, old) = hub.server(), "gpuyard.local/admin/app:1", ("a" * 16, "b" * 16)
    image = OwnImage(id="i", name=name, owner_id=ok(hub.admin.get("/me"))["user"]["id"], current_id=new, latest_id=new)
    builds = [Build(id=id, own_image_id="i", origin="built", server_id=puppet.id, state="ready") for id in (new, old)]
    hub.write(lambda db: (db.add(image), db.flush(), db.add_all(builds)))
    spared = tuple(SparedImage(name=tag, reason_code="saved", reason="") for tag in (tag_of(new), tag_of(old), "a:1"))
    puppet.answers["clear-images"] = lambda _: ClearedImages(removed=(), reclaimed_bytes=0, spared=spared)
    kept = ok(hub.admin.post(f"/servers/{puppet.id}/images/prune"))["spared"]
    assert [each["name"] for each in kept] == [name, f"{name} (bbbbbbbb)", "a:1"]

    def listed(api):
        return [f"{each['repository']}:{each['tag']}" for each in ok(api.get(f"/servers/{puppet.id}/images"))["items"]]

    puppet.answers["drop-build"] = lambda _: None
    puppet.set_inventory(images=tuple(ImageFacts(id=id, tags=(tag_of(id),), own=True) for id in (new, old)))
    wait_until(lambda: set(listed(hub.admin)) == {name, f"{name} (bbbbbbbb)"}, "both builds")
    assert listed(member := hub.user("member1")) == []

    disk = Disk(path="/", used_bytes=8, free_bytes=2, users=(DiskUser(kind="image", name=tag_of(new), size_bytes=5),))
    finding = Finding(check="disk", code="disk-filling", verdict="warning", detail="", cure=f"See {tag_of(new)}.")
    puppet.send(Checkup(findings=(finding,), disks=(disk,)))
    path = f"/servers/{puppet.id}/checkup"
    wait_until(lambda: ok(hub.admin.get(path))["disks"], "the checkup")
    seen = ok(hub.admin.get(path))
    assert (seen["disks"][0]["users"][0]["name"], seen["findings"][0]["cure"]) == (name, f"See {name}.")
    assert name not in str(ok(member.get(path)))


def test_clearing_images_is_a_dry_run_by_default_and_names_what_waiting_work_needs(hub):
    puppet, asked = hub.server(gpus=1), []
    puppet.answers["clear-images"] = lambda call: (
        asked.append(call) or ClearedImages(removed=("a:1",), reclaimed_bytes=5)
    )
    hub.run()
    hub.run(image="docker.io/library/needed", wait=True)
    path = f"/servers/{puppet.id}/images/prune"
    assert ok(hub.admin.post(path)) == {"removed": ["a:1"], "reclaimed_bytes": 5, "spared": []}
    assert hub.log("image.clear") == []
    ok(hub.admin.post(path, json={"dry_run": False, "only": ["a:1"]}))
    assert [(call["dry_run"], call["needed"], call["only"]) for call in asked] == [
        (True, ["needed:latest"], None),
        (False, ["needed:latest"], ["a:1"]),
    ]
    assert [entry["action"] for entry in hub.log()[:2]] == ["image.cleared", "image.clear"]
    puppet.close()
    hub.await_status(puppet, "offline")
    refused(hub.admin.post(path), 409, "server-offline")

import asyncio
from datetime import UTC, datetime, timedelta

from gpuyard.hub.images.cleanup import Cleanup
from gpuyard.protocol.facts import ContainerFacts, ImageFacts
from gpuyard.protocol.health import Disk
from gpuyard.protocol.link import Checkup
from tests.hub.harness import ok, refused
from tests.lab import wait_until


def listed(client):
    return {image["name"]: image for image in ok(client.get("/images"))["items"]}


def test_the_list_joins_the_servers_and_names_only_ones_own_use(hub):
    first, member = hub.server(), hub.user("member1")
    ids = [hub.run(member)["id"], hub.run()["id"], None]
    second = hub.server("gpu-02")
    first.set_inventory(
        images=(ImageFacts(id="sha256:a", tags=("app:1",), size_bytes=5), ImageFacts(id="sha256:c", saved=True)),
        containers=tuple(
            ContainerFacts(id=f"{id_}", name="x", image="app:1", image_id=image_id, running=True, workload_id=id_)
            for id_, image_id in zip(ids, ("sha256:c", "sha256:a", "sha256:a"), strict=True)
        ),
    )
    second.set_inventory(images=(ImageFacts(id="sha256:b", tags=("app:1",), size_bytes=7),))
    wait_until(lambda: listed(member).get("app:1", {}).get("server_count") == 2)
    (image,) = ok(member.get("/images", params={"untagged": True}))["items"]
    assert [image[key] for key in ("version_count", "size_bytes", "users", "unnamed_count")] == [2, 7, ["member1"], 2]
    assert listed(hub.admin)["app:1"]["users"] == ["admin", "member1"]
    second.set_inventory(images=())
    wait_until(lambda: listed(member)["app:1"]["version_count"] == 1)


def test_the_allowed_list_holds_on_create_start_and_pull(hub):
    server = hub.server()
    container = hub.running(server)
    server.tell(server.order(container), "exited")
    hub.await_state(container, "stopped")
    refused(hub.admin.patch("/settings/images", json={"allowed": ["a b"]}), 422, "invalid")
    ok(hub.admin.patch("/settings/images", json={"allowed": ["nvcr.io", "pytorch/*"]}))
    for path in ("/containers", "/image-pulls"):
        assert "nvcr.io, pytorch/*" in refused(
            hub.admin.post(path, json={"image": "busybox"}), 403, "image-not-allowed"
        )
    refused(hub.admin.post(f"/containers/{container['id']}/start"), 403, "image-not-allowed")
    hub.run(image="docker.io/pytorch/pytorch")


def test_a_projects_registry_is_closed_to_others_even_where_its_image_is_present(hub):
    server, inside, outside = hub.server(), hub.user("member1"), hub.user("member2")
    project = ok(hub.admin.post("/projects", json={"name": "vision", "members": ["member1"]}))
    new = {"address": "https://GHCR.io/vision/", "username": "bot", "password": "x", "project_id": project["id"]}
    registry = ok(hub.admin.post("/registries", json=new))
    server.set_inventory(images=(ImageFacts(id="sha256:abcd", tags=("ghcr.io/vision/app:1",)),))
    wait_until(lambda: listed(inside))
    assert listed(outside) == {}
    assert ok(outside.get(f"/servers/{server.id}/images"))["items"] == []
    for name in ("ghcr.io/vision/app:1", "abcd"):
        refused(outside.post("/containers", json={"image": name}), 403, "image-not-allowed")
    hub.run(outside, image="ghcr.io/visionary/app")
    hub.run(inside, image="ghcr.io/vision/app:1")

    path = f"/registries/{registry['id']}"
    assert ok(hub.admin.patch(path, json={"address": "ghcr.io/vision", "project_id": None}))["has_password"]
    assert not ok(hub.admin.patch(path, json={"address": "quay.io"}))["has_password"]
    refused(hub.admin.post(f"{path}/test"), 409, "no-password")


def test_the_catalogue_keeps_gpu_work_from_an_old_driver_before_any_pull(hub):
    server, image = hub.server(), "pytorch/pytorch:2.9.1-cuda13.0-cudnn9-runtime"
    server.set_gpu(0, driver="550.54.15", cuda="12.4")
    wait_until(lambda: any(each["too_old_count"] for each in ok(hub.admin.get("/images/catalogue"))["items"]))
    assert "13.0" in refused(hub.ask_for_one(image=image), 409, "driver-too-old")
    hub.run(image=image, gpus=0)
    hub.run(image="nvidia/cuda:12.8.1-runtime-ubuntu24.04")


def test_a_pull_keeps_to_its_limit_and_outlasts_the_hub_and_an_offline_server(hub):
    servers, ended, cancelled = [hub.server(f"gpu-0{number}") for number in (1, 2, 3)], set(), []

    def answerer(server):
        def answer(_):
            server.report()
            asyncio.run(asyncio.sleep(0.05))  # as an agent holds its answer back
            return {"ended": server.name in ended, "progress": {"done_bytes": 1, "total_bytes": 2}}

        return answer

    def parts():
        return {part["server_name"]: part for part in ok(hub.admin.get(f"/image-pulls/{pull['id']}"))["servers"]}

    def await_states(*states):
        wait_until(lambda: sorted(part["state"] for part in parts().values()) == sorted(states))

    for server in servers:
        server.answers |= {"pull-image": answerer(server), "cancel-pull": cancelled.append}
    pull = ok(hub.admin.post("/image-pulls", json={"image": "app", "at_once": 1}))
    wait_until(lambda: any(part["done_bytes"] for part in parts().values()))
    await_states("pulling", "waiting", "waiting")

    hub.stop()
    hub.start()
    assert {part["reason_code"] for part in parts().values()} == {"server-offline"}
    ended.add("gpu-01")
    for server, states in (
        (servers[0], ("succeeded", "waiting", "waiting")),
        (servers[1], ("succeeded", "pulling", "waiting")),
    ):
        server.close()
        server.connect()
        await_states(*states)
    assert ok(hub.admin.post(f"/image-pulls/{pull['id']}/cancel"))["state"] == "cancelled"
    wait_until(lambda: cancelled)
    await_states("cancelled", "cancelled", "succeeded")


def test_the_clean_up_is_off_at_first_and_then_runs_once_when_due(hub):
    server, asked = hub.server(), []
    server.answers["tidy-images"] = lambda call: (
        asked.append(call) or {"removed": ["old:1"], "reclaimed_bytes": 2 * 10**9}
    )
    hour = (datetime.now().astimezone().hour + 12) % 24
    due = datetime(2026, 1, 5, hour, tzinfo=UTC)

    def tick(at):
        async def run():
            async with asyncio.TaskGroup() as tasks:
                await hub.inside.service(Cleanup).begin_due(tasks, at)

        asyncio.run_coroutine_threadsafe(run(), hub._loop).result(30)
        return len(asked)

    def change(**fields):
        return hub.admin.patch("/settings/image-cleanup", json=fields)

    server.send(Checkup(findings=(), disks=(Disk(path="/", used_bytes=86, free_bytes=14),)))
    wait_until(lambda: hub.inside.fleet.get(server.id).checkup.disks)
    ok(hub.admin.put("/images/pin", json={"image": "docker.io/library/ubuntu"}))
    ok(change(hour=hour))
    assert tick(due) == 0
    ok(change(by_schedule=True, unused_days=2))
    assert [tick(due + timedelta(hours=hours)) for hours in (-1, 0, 0.5, 24)] == [0, 1, 1, 2]
    assert (asked[0]["unused_for_s"], asked[0]["pinned"], asked[0]["pressure"]) == (172_800, ["ubuntu:latest"], None)
    assert hub.log("image.cleaned")[0]["detail"] == "Unused for 2 days. Freed about 2.00 GB. Deleted: old:1."

    assert "below" in refused(change(until_percent=90), 422, "invalid")
    ok(change(by_pressure=True))
    assert wait_until(lambda: asked[2:])[0]["pressure"] == [85, 75]

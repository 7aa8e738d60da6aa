"""A real hub, agent, engine and registry."""

import asyncio
import os
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from gpuyard.agent.docker.api import Api
from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.agent.docker.pull import Puller
from gpuyard.agent.edges import EngineRefused
from gpuyard.agent.images.tidying import tidy_images
from gpuyard.client import Client, HubError
from gpuyard.protocol.calls import TidyImages
from gpuyard.protocol.health import Disk
from tests.hub.harness import ok, refused
from tests.images.local import ONLY_ON, await_reason, give_image
from tests.lab import BUSYBOX, GPUYARD, Registry, free_port, wait_until
from tests.lab.folders import holding
from tests.lab.registry import PASSWORD, USERNAME


@pytest.fixture(scope="module")
def admin(real):
    with Client(*real.env().values()) as client:
        yield client


@pytest.fixture(scope="module")
def public(real):
    with Registry(real.server.engine) as registry:
        yield registry


def pulled(admin, image):
    return list(admin.pulls.watch(admin.pulls.start(image, ["gpu-01"])))[-1].servers[0]


def held(admin, image):
    return next((each for each in admin.images.list() if each.name == image), None)


def test_a_private_registry_serves_pulls_and_containers_and_its_password_is_written_nowhere(real, admin, cleanup):
    registry = cleanup.enter_context(Registry(real.server.engine, private=True))
    first, second = registry.publish("team/first:1"), registry.publish("team/second:1")
    assert pulled(admin, first).reason_code == "registry-denied"
    admin.registries.create(registry.address, USERNAME, "a wrong one")
    assert pulled(admin, first).reason_code == "registry-login-refused"
    with pytest.raises(HubError, match="refuses the stored password of puller"):
        admin.registries.test(registry.address)

    admin.registries.change(registry.address, password=PASSWORD)
    assert admin.registries.test(registry.address) == "gpu-01"
    assert pulled(admin, f"{registry.address}/team/first:2").reason_code == "image-not-found"
    assert pulled(admin, first).state == "succeeded"
    real.running(image=second)
    assert holding(PASSWORD, [*real.hub.data.rglob("*"), *real.server.data.rglob("*")]) == []
    assert PASSWORD not in real.server.agent.output() + real.hub.admin.get("/registries").text

    nobody = admin.registries.create(f"127.0.0.1:{free_port()}", USERNAME, PASSWORD)
    assert pulled(admin, f"{nobody.address}/app").reason_code == "registry-unreachable"
    with pytest.raises(HubError, match="cannot reach"):
        admin.registries.test(nobody)


def test_an_image_is_pulled_used_by_hand_pinned_and_deleted(real, admin, public):
    image = public.publish("team/app:1")
    done = subprocess.run(
        [*GPUYARD, "images", "pull", image], env=os.environ | real.env(), capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (f"Pulled {image} to 1 server.\n", "gpu-01: succeeded\n")
    assert wait_until(lambda: held(admin, image)).last_used_at
    before = datetime.now(UTC)
    real.server.engine.docker("run", "--rm", "--network=none", image, "true")
    wait_until(lambda: held(admin, image).last_used_at > before)

    admin.images.pin(image)
    assert admin.images.delete(image)[0].reason_code == "pinned"
    assert image not in admin.servers.clear_images("gpu-01").removed
    admin.images.pin(image, pinned=False)
    assert admin.images.delete(image, ["gpu-01"])[0].deleted
    wait_until(lambda: not held(admin, image))


def test_an_image_that_turns_out_too_new_moves_its_container_to_a_newer_driver(real, admin, public):
    def publish(name, variable):
        # Under another name than it had on the engine, where the agent has seen it and told the hub.
        return public.publish(name, changes=[f"ENV {variable}"]).replace("127.0.0.1", "localhost")

    image = publish("team/new:1", 'NVIDIA_REQUIRE_CUDA="cuda>=13.0"')
    newer = real.hub.server("gpu-02", gpus=8)
    newer.set_gpu(0, driver="580.65.06", cuda="13.0")
    maintenance = f"/servers/{newer.id}/maintenance"
    ok(real.hub.admin.put(maintenance, json={"state": "cordoned"}))
    container = real.hub.run(image=image, home=False)
    assert container["server_name"] == "gpu-01"
    real.hub.await_state(container, "queued")
    ok(real.hub.admin.put(maintenance, json={"state": "open"}))
    assert newer.order(container).spec.image == image
    assert "needs CUDA 13.0" in real.hub.log("container.failed")[0]["detail"]
    wait_until(lambda: not holding(container["id"], real.server.data.glob("journal/*.json")))

    wait_until(lambda: held(admin, image))
    assert admin.images.delete(image)[0].deleted
    refused(real.hub.ask_for_one(image=image, server_id=real.server.id, home=False), 409, "driver-too-old")

    tied = real.hub.run(image=publish("team/new:2", "CUDA_VERSION=13.0.1"), server_id=real.server.id)
    assert real.hub.await_state(tied, "failed")["reason_code"] == "driver-too-old"
    ok(real.hub.admin.delete(f"/containers/{tied['id']}"))


def test_a_container_whose_image_is_in_no_registry_moves_to_the_server_that_has_it(real):
    image = f"127.0.0.1:{free_port()}/mine:1"
    give_image(real.hub, holder := real.hub.server("holder"), image)
    for id_ in {server["id"] for server in ok(real.hub.admin.get("/servers"))["items"]} - {real.server.id}:
        ok(real.hub.admin.put(f"/servers/{id_}/maintenance", json={"state": "cordoned"}))
    container = real.hub.run(image=image, home=False)
    await_reason(real.hub, f"/containers/{container['id']}", f"{ONLY_ON} holder is closed for maintenance")
    ok(real.hub.admin.put(f"/servers/{holder.id}/maintenance", json={"state": "open"}))
    assert holder.order(container).spec.image == image
    wait_until(lambda: not holding(container["id"], real.server.data.glob("journal/*.json")))


def slow_way_to(registry, engine, cleanup):
    """An address of the registry that gives 200 kB a second."""
    listener = cleanup.enter_context(engine.namespace.call(lambda: socket.create_server(("127.0.0.1", 0))))

    def carry(source, target):
        with suppress(OSError), closing(target):
            while data := source.recv(10_000):
                target.sendall(data)
                time.sleep(len(data) / 200_000)

    def serve():
        with suppress(OSError):
            while near := listener.accept()[0]:
                far = engine.namespace.call(lambda: socket.create_connection(("127.0.0.1", registry.port)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
    return f"127.0.0.1:{listener.getsockname()[1]}"


async def test_a_pull_lasts_as_long_as_bytes_flow_and_a_silent_one_ends_after_it(real, public, cleanup):
    engine = real.server.engine
    slow = public.publish("team/slow:1").replace(public.address, slow_way_to(public, engine, cleanup))
    silent = cleanup.enter_context(engine.namespace.call(lambda: socket.create_server(("127.0.0.1", 0))))
    api, times_s = Api(engine.docker_host), []
    puller = Puller(api, stall_s=3)
    stuck = asyncio.create_task(puller.pull(f"127.0.0.1:{silent.getsockname()[1]}/app:1", print, None))
    await puller.pull(slow, lambda _: times_s.append(time.monotonic()), None)
    assert times_s[-1] - times_s[0] > 3
    assert not stuck.done()
    with pytest.raises(EngineRefused, match="made no progress"):
        await stuck
    await api.close()


async def test_the_clean_up_takes_the_longest_unused_and_spares_the_rest(real):
    lab, now = real.server.engine, datetime.now(UTC)
    days = {"pinned:1": 90, "needed:1": 80, "oldest:1": 70, "older:1": 60, "old:1": 50, "recent:1": 1}
    used_at = {lab.make_image(tag): now - timedelta(days=age) for tag, age in days.items()}
    real.running(server_id=real.server.id)
    used_at[lab.inspect(BUSYBOX)["Id"]] = now - timedelta(days=99)
    engine = DockerEngine(lab.docker_host)

    async def disks(paths):
        left = sum(image.facts.id in used_at for image in await engine.images())
        return dict.fromkeys(paths, Disk(path="/", used_bytes=left, free_bytes=10 - left))

    async def setup():
        return SimpleNamespace(containerd_root="/var/lib/containerd")

    async def tidy(pressure):
        edges = SimpleNamespace(engine=engine, host=SimpleNamespace(disks=disks, setup=setup))
        request = TidyImages(unused_for_s=30 * 86_400, pressure=pressure, pinned=("pinned:1",))
        return (await tidy_images(edges, request, lambda id_: used_at.get(id_, now), lambda: ["needed:1"])).removed

    assert await tidy((80, 10)) == ()
    assert await tidy((70, 60)) == ("oldest:1", "older:1")
    assert await tidy(None) == ("old:1",)
    await engine.close()

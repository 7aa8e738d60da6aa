"""Own images on two real engines."""

import socket
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from gpuyard.agent.docker.engine import DockerEngine
from gpuyard.agent.edges import EngineRefused
from gpuyard.agent.workloads.journal import Entry, Journal
from gpuyard.agent.workloads.keeper import Keeper
from gpuyard.agent.workloads.record import Record, first_status
from gpuyard.client import BuildFailed, Client, HubError, Settings
from gpuyard.protocol.workloads import ContainerSpec, Order, Owner
from tests.hub.harness import ok, refused
from tests.lab import BUSYBOX, GPUYARD, gpuyard, wait_until
from tests.lab.process import run as run_program
from tests.lab.registry import Registry
from tests.lab.yard import UNTIL_STOPPED

SETTINGS = ("Env", "Cmd", "Entrypoint", "User", "WorkingDir")


@pytest.fixture(scope="module")
def second(real):
    return real.add_server("gpu-02")


def _person(real, username):
    http = real.hub.user(username)
    with Client.from_settings(Settings(url=real.hub.url, token=real.env(http)["GPUYARD_TOKEN"])) as client:
        yield SimpleNamespace(http=http, images=client.own_images)


@pytest.fixture(scope="module")
def owner(real):
    ok(real.hub.admin.patch("/settings/builds", json={"images_per_user": 50}))
    yield from _person(real, "student-01")


@pytest.fixture(scope="module")
def other(real):
    yield from _person(real, "student-02")


@pytest.fixture
def begin(real, owner, tmp_path):
    def begin(name, *lines, by=owner, **options):
        (tmp_path / "Dockerfile").write_text("\n".join(lines))
        return by.images.build(tmp_path, name, server=real.server.id, **options)

    return begin


@pytest.fixture
def build(begin, owner):
    return lambda name, *lines, by=owner, **options: by.images.wait(begin(name, *lines, by=by, **options))


def run(real, person, image, server=None, **fields):
    return real.running(person.http, image=image, server_id=(server or real.server).id, home=False, **fields)


def inside(server, container, script):
    return server.engine.docker("exec", container["docker_id"], "sh", "-c", script)


def restart(real, container, gpus):
    ok(real.hub.admin.post(f"/containers/{container['id']}/stop"))
    real.hub.await_state(container, "stopped")
    ok(real.hub.admin.post(f"/containers/{container['id']}/start", json={"gpus": gpus}))
    return real.hub.await_state(container, "running")


def held(server):
    return server.engine.docker("images", "--all", "--quiet", "--no-trunc").split()


def archive_of(server, *image_ids):
    path = server.engine.folder / "saved.tar"
    server.engine.docker("save", "--output", path, *image_ids)
    return path.read_bytes()


# First, as it restarts the engines, which is slow once they hold containers.
def test_an_image_is_carried_replaced_and_deleted_across_servers(real, second, owner, build):
    first = build("roaming", f"FROM {BUSYBOX}", "RUN echo one >/version")
    source = real.hub.inside.fleet.get(real.server.id)
    real.server.engine.stop()
    wait_until(lambda: source.inventory.docker is None)
    fields = {"image": first.name, "command": UNTIL_STOPPED, "gpus": 0, "server_id": second.id, "home": False}
    waiting = [real.hub.run(owner.http, **fields) for _ in range(2)]

    def reason():
        return ok(owner.http.get(f"/containers/{waiting[1]['id']}"))["reason"] or ""

    wait_until(lambda: "only on gpu-01" in reason())
    blocked = ["OUTPUT", "-p", "tcp", "--dport", real.gateway_port, "-j", "REJECT", "--reject-with", "tcp-reset"]
    run_program(*second.engine.wrap(["iptables", "-I", *blocked]))
    real.server.engine.start()
    wait_until(lambda: "tried again" in reason())
    run_program(*second.engine.wrap(["iptables", "-D", *blocked]))
    old, spare = (real.hub.await_state(container, "running") for container in waiting)
    copy_ids = [second.engine.inspect(old["docker_id"])["Image"]]  # other ids, where the image stores differ
    assert second.engine.inspect(copy_ids[0])["RootFS"] == real.server.engine.inspect(first.image_id)["RootFS"]
    wait_until(lambda: [server.name for server in owner.images.get(first).servers] == ["gpu-01", "gpu-02"])
    ok(owner.http.delete(f"/containers/{spare['id']}"))

    newer = build("roaming", f"FROM {first.name}", "RUN echo two >>/version")
    cleared = ok(real.hub.admin.post(f"/servers/{real.server.id}/images/prune"))
    kept = [each["name"] for each in cleared["spared"]]
    assert newer.name in kept
    assert [name for name in kept if name.startswith("gpuyard.invalid")] == []
    new = run(real, owner, newer.name, second)
    copy_ids.append(second.engine.inspect(new["docker_id"])["Image"])
    assert inside(second, new, "cat /version").split() == ["one", "two"]
    assert inside(second, restart(real, old, gpus=0), "cat /version") == "one"

    second.engine.stop()
    owner.images.delete(newer)
    wait_until(lambda: not {first.image_id, newer.image_id} & set(held(real.server)), "gpu-01 to remove both")
    second.engine.start()
    for container in (old, new):
        ok(owner.http.delete(f"/containers/{container['id']}"))
    wait_until(lambda: not set(copy_ids) & set(held(second)), "gpu-02 to remove both")


def test_a_saved_image_has_the_files_and_the_first_settings_and_no_secret(real, owner):
    engine = real.server.engine
    changes = ["ENV PATH=/opt/bin:/bin TOKEN=default", "WORKDIR /tmp", "USER 7", 'ENTRYPOINT ["env"]']
    engine.make_image("lab/tuned:1", changes=changes)
    secrets = {
        "env": {"TOKEN": "SECRET-variable", "PATH": "/bin:/SECRET-path"},
        "command": [*UNTIL_STOPPED, "SECRET-word"],
    }
    container = real.running(owner.http, image="lab/tuned:1", server_id=real.server.id, **secrets)
    inside(real.server, container, "echo package >/tmp/installed; echo SECRET-file >/tmp/key")
    container = restart(real, container, gpus=1)
    inside(real.server, container, "rm /tmp/key && echo SECRET-home >/home/student-01/key")

    image = owner.images.wait(owner.images.save(container["id"], "thesis"))

    saved, first = engine.inspect(image.image_id), engine.inspect("lab/tuned:1")
    assert b"SECRET" in archive_of(real.server, engine.inspect(container["docker_id"])["Image"])
    assert b"SECRET" not in archive_of(real.server, image.image_id, saved["Parent"])
    assert [saved["Config"][name] for name in SETTINGS] == [first["Config"][name] for name in SETTINGS]
    assert image.name == "gpuyard.local/student-01/thesis:latest"
    assert inside(real.server, run(real, owner, image.name), "cat installed") == "package"
    ok(owner.http.post(f"/containers/{container['id']}/stop"))
    real.hub.await_state(container, "stopped")
    assert owner.images.wait(owner.images.save(container["id"], "thesis")).image_id != image.image_id


async def test_a_container_changes_size_without_end_even_if_a_flattening_is_cut(real, tmp_path):
    lab, engine, journal = real.server.engine, DockerEngine(real.server.engine.docker_host), Journal(tmp_path)
    lab.make_image("lab/deep:1", changes=["WORKDIR /tmp", "ENV KEPT=kept"])
    before, owner = set(held(real.server)), Owner(username="member1", uid=1000, gid=1000)
    spec = ContainerSpec(name="deep", owner=owner, image="lab/deep:1")
    order = Order(workload_id="deep", generation=1, attempt_id="1", want="running", spec=spec)
    record = Record(Entry(order=order, status=first_status(order)), journal, lambda: None, written=False)
    keeper, depths = Keeper(record, engine, journal, most_layers=3), []

    async def run_anew(turn, script):
        wanted = replace(spec, command=("sh", "-c", script), memory_mib=64 + turn)
        await keeper.provide(await keeper.look(), wanted, "none", (), ())
        await keeper.remove_replaced()
        container = await keeper.look()
        depths.append((await engine.maker.details(container.image_id)).layer_count)
        return lab.docker("start", "--attach", container.id)

    for turn in range(3):
        await run_anew(turn, f"echo {turn} >/tmp/{turn}; chmod 640 /tmp/{turn}")
    with pytest.raises(EngineRefused, match="memory limit"):  # after the flattening, and before its container
        await run_anew(-63, "true")
    await keeper.remove_replaced()
    found = await run_anew(3, "cd /tmp; cat 0 1 2; echo $KEPT; [ -O 0 ] && stat -c %a 0")

    assert found.split() == ["0", "1", "2", "kept", "640"]
    assert depths in ([1, 2, 3, 1], [1, 2, 3, 2])
    await keeper.remove()
    await engine.close()
    assert set(held(real.server)) <= before


def test_the_command_builds_a_folder_as_windows_saves_it(real, owner, tmp_path):
    dockerfile = f"""# syntax=docker/dockerfile:1
        ARG BASE={BUSYBOX}
        FROM $BASE AS tools
        ARG WORD
        ENV NVIDIA_VISIBLE_DEVICES=all GREETING="grüß dich"
        RUN --mount=type=cache,target=/cache echo "$GREETING $WORD" >/made && \\
            echo "GPUs: $NVIDIA_VISIBLE_DEVICES"
        FROM {BUSYBOX}
        COPY --from=tools /made /
        COPY . /app/
        ADD ["my notes.txt", "/"]
    """
    (tmp_path / "Dockerfile").write_text(dockerfile, encoding="utf-16", newline="\r\n")
    (tmp_path / ".dockerignore").write_text("data\r\n!data/small\r\n**/*.key\r\n", encoding="utf-8-sig")
    for name in ("my notes.txt", "data/big", "data/small", "src/train.py", "src/api.key"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)

    command = [*GPUYARD, "images", "build", tmp_path, "-t", "app:v2", "--build-arg", "WORD=x", "--server", "gpu-01"]
    done = subprocess.run(command, env=real.env(owner.http), capture_output=True, text=True)

    assert done.stdout == "gpuyard.local/student-01/app:v2\n", done.stderr
    assert "\nGPUs: void\n" in done.stderr
    assert "COPY . /app/" in gpuyard("images", "source", "app:v2", env=real.env(owner.http)).stdout
    log = "".join(owner.images.logs("app:v2"))
    assert ("\nGPUs: void\n" in log, " : COPY . /app/ (line 10)\n" in log, "gpuyard." in log) == (True, True, False)
    assert done.stdout.strip() in refused(owner.http.post("/containers", json={"image": "app"}), 422, "image-ambiguous")
    found = inside(real.server, run(real, owner, done.stdout), "cat /made; find /app /my* -type f | sort")
    files = ["/app/Dockerfile", "/app/data/small", "/app/my notes.txt", "/app/src/train.py", "/my notes.txt"]
    assert found.splitlines() == ["grüß dich x", *files]


def test_a_step_reaches_its_owners_containers_but_not_the_host_or_another_owners(real, owner, other, build):
    engine, serve = real.server.engine, ["nc", "-ll", "-p", "7000", "-e", "true"]
    own, others = (
        next(
            iter(
                engine.inspect(run(real, who, BUSYBOX, command=serve)["docker_id"])["NetworkSettings"][
                    "Networks"
                ].values()
            )
        )
        for who in (owner, other)
    )
    places = {"own": own["IPAddress"], "other": others["IPAddress"], "host": own["Gateway"]}
    with closing(engine.namespace.call(lambda: socket.create_server(("", 7000)))):
        for address in places.values():
            engine.namespace.call(lambda: socket.create_connection((address, 7000), 5).close())  # noqa: B023
        tries = [f"(nc -w 2 {address} 7000 </dev/null; echo {name}=$?) &" for name, address in places.items()]
        image = build("probe", f"FROM {BUSYBOX}", f"RUN {' '.join(tries)} wait")

    assert {"own=0", "other=1", "host=1"} <= set("".join(owner.images.logs(image)).splitlines())


def test_a_build_has_limits_and_can_be_cancelled(real, other, begin):
    engine, slow = real.server.engine, (f"FROM {BUSYBOX}", "RUN echo begun-$((1+1)); sleep 600")
    before = set(engine.docker("ps", "--all", "--quiet").split())
    image = begin("slow", *slow, by=other)
    wait_until(lambda: "begun-2" in "".join(other.images.logs(image)), "the live log")
    (step,) = set(engine.docker("ps", "--quiet").split()) - before
    limits = engine.inspect(step)["HostConfig"]
    assert (limits["Memory"], limits["CpuQuota"] / limits["CpuPeriod"]) == (16 * 2**30, 4)
    with pytest.raises(HubError, match="still being made"):
        begin("slow", *slow, by=other)

    other.images.cancel(image)
    wait_until(lambda: step not in engine.docker("ps", "--all", "--quiet"), "the step to be removed")

    ok(real.hub.admin.patch("/settings/builds", json={"time_limit_minutes": 0.01}))
    image = begin("slow", *slow, by=other)
    ok(real.hub.admin.patch("/settings/builds", json={"time_limit_minutes": 60}))
    with pytest.raises(BuildFailed, match="longer than the limit"):
        other.images.wait(image)


def test_a_failed_build_keeps_the_end_of_its_log_and_the_earlier_image(owner, build):
    first = build("flaky", f"FROM {BUSYBOX}")
    with pytest.raises(BuildFailed, match="exit code 3"):
        build("flaky", f"FROM {BUSYBOX}", "RUN seq 100000; exit 3")
    log = "".join(owner.images.logs("flaky"))
    assert (len(log), "\n100000\n" in log) == (300_000, True)
    assert owner.images.get("flaky").image_id == first.image_id


def test_the_cache_serves_one_owner_alone(owner, other, build):
    steps = (f"FROM {BUSYBOX}", "RUN echo cached >/cached")
    logs = ["".join(who.images.logs(build("cached", *steps, by=who))) for who in (owner, owner, other)]
    assert ["Running in" in log.partition("RUN echo")[2] for log in logs] == [True, False, True]


def test_a_base_with_onbuild_steps_is_refused(real, build):
    real.server.engine.make_image("lab/triggers:1", changes=["ONBUILD RUN true"])
    with pytest.raises(BuildFailed, match=r"Line 2 of the Dockerfile: .* has ONBUILD steps"):
        build("triggered", "# a comment", "FROM lab/triggers:1")


def test_a_private_image_is_nobody_elses_until_it_is_shared(real, owner, other, build):
    engine, image = real.server.engine, build("mine", f"FROM {BUSYBOX}", "RUN echo mine >/mine", "ENV A=1")
    details, digits = engine.inspect(image.image_id), image.image_id.removeprefix("sha256:")
    engine.docker("tag", image.image_id, "lab/alias:1")

    def sees(person):
        paths = ("/own-images", "/images?untagged=true", "/images/servers?image=lab/alias:1")
        text = "".join(person.http.get(path).text for path in (*paths, f"/servers/{real.server.id}/images"))
        return {word in text for word in (digits, "student-01/mine")}

    wait_until(lambda: digits in owner.http.get(f"/servers/{real.server.id}/images").text)
    assert (sees(owner), sees(other)) == ({True}, {False})
    names = (image.name, image.name.replace("gpuyard.local", "GPUYARD.local"), details["RepoTags"][0])
    for name in (*names, image.image_id, digits, digits[:12]):
        assert other.http.post("/containers", json={"image": name, "gpus": 0}).status_code == 422
    for name in ("lab/alias:1", digits[:6], details["Parent"]):  # only the engine knows where these lead
        container = real.hub.run(other.http, image=name, gpus=0, server_id=real.server.id, home=False)
        assert real.hub.await_state(container, "failed")["reason_code"] == "image-private"
    with pytest.raises(HubError, match=r"Line 2 .* not shared with you"):
        build("copy", "ARG A", "FROM $A", by=other, args={"A": image.name})
    with pytest.raises(BuildFailed, match=r"Line 2 .* is private"):
        build("copy", f"FROM {BUSYBOX}", "COPY --from=lab/alias:1 /mine /", by=other)
    refused(other.http.get(f"/own-images/{image.id}/logs"), 404, "no-such-image")

    ok(real.hub.admin.post("/projects", json={"name": "vision-lab", "members": ["student-01", "student-02"]}))
    owner.images.share(image, "vision-lab")
    container = run(real, other, image.name)
    assert sees(other) == {True}

    def use(person):
        (listed,) = (each for each in person.images.list() if each.id == image.id)
        return listed.running, listed.last_used_at is not None, listed.users, listed.unnamed_count

    wait_until(lambda: use(other) == (True, True, ("student-02",), 0), "its use to be listed")
    assert use(owner) == (True, True, (), 1)
    refused(other.http.delete(f"/own-images/{image.id}"), 403, "not-yours")

    owner.images.unshare(image)
    refused(other.http.post("/containers", json={"image": image.name}), 422, "image-not-found")
    assert inside(real.server, restart(real, container, gpus=0), "cat /mine") == "mine"


async def test_what_a_server_sends_cannot_rename_an_image_on_another(real, second):
    sent_id, own_id = real.server.engine.make_image("lab/same:1", {"a": "1"}), second.engine.make_image("lab/same:1")
    source, target = (DockerEngine(server.engine.docker_host) for server in (real.server, second))

    async def cut_short():
        yield archive_of(real.server, sent_id)[:100_000]

    try:
        with pytest.raises(EngineRefused, match="not a whole image"):
            await target.maker.load(cut_short())
        await target.maker.load(source.maker.export("lab/same:1"))
    finally:
        await source.close()
        await target.close()
    assert (second.engine.inspect("lab/same:1")["Id"], second.engine.inspect(sent_id)["RepoTags"]) == (own_id, [])


def test_with_a_registry_an_image_outlives_its_server(real, second, owner, other, build):
    admin = real.hub.admin
    for image in ok(admin.get("/own-images"))["items"]:
        ok(admin.delete(f"/own-images/{image['id']}"))
    with Registry(real.server.engine) as registry:
        real.server.engine.namespace.publish(registry.port)
        second.engine.namespace.reach(registry.port)
        setting = {"repository": f"{registry.address}/gpuyard/own"}
        refused(admin.patch("/settings/builds", json=setting), 422, "no-such-registry")
        ok(admin.post("/registries", json={"address": registry.address, "username": "hub", "password": "secret"}))
        ok(admin.patch("/settings/builds", json=setting))
        image = build("lasting", f"FROM {BUSYBOX}", "RUN echo lasting >/file")
        wait_until(lambda: owner.images.get(image).in_registry, "the push")
        (tag,) = real.server.engine.inspect(image.image_id)["RepoTags"]
        real.server.engine.docker("rmi", tag)
        wait_until(lambda: not owner.images.get(image).servers)

        assert inside(second, run(real, owner, image.name, second), "cat /file") == "lasting"
        assert second.engine.inspect(tag)["RepoTags"] == [tag]
        there = f"{setting['repository']}:{tag.partition(':')[2]}"
        refused(other.http.post("/containers", json={"image": there}), 422, "image-private")

"""Uses each feature of a hub once, through its API, so that its data folder has rows and files of them all."""

from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gpuyard.client import Client
from gpuyard.hub.images.tables import Miss
from gpuyard.hub.power import sleeps
from gpuyard.hub.power.switchboard import Switchboard
from tests.bookings.story import notices
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.lab.control_plane import ControlPlane
from tests.lab.kubernetes import Cluster
from tests.pools.site import Site
from tests.tasks.story import once

IMAGE = "ubuntu:24.04"
FAR = datetime(2099, 1, 5, 9, tzinfo=UTC)  # so that nothing falls due while the fixture is in use


def hours(start, count):
    return {"start": start.isoformat(), "end": (start + timedelta(hours=count)).isoformat()}


def client_of(hub, api):
    return Client(hub.url, api.headers["Authorization"].removeprefix("Bearer "))


def add_people_and_settings(hub):
    admin, member = hub.admin, hub.user("member1")
    teacher = hub.user("teacher1", "manager")
    project = ok(admin.post("/projects", json={"name": "vision-lab", "members": ["member1"], "quota_gpus": 4}))
    ok(admin.post("/users/import", files={"file": ("roster.csv", b"Username\nstudent-01\nstudent-02")}))
    students = [user["id"] for user in ok(admin.get("/users"))["items"] if user["username"].startswith("student")]
    ok(admin.post("/sign-in-codes", json={"user_ids": students}))
    public = Ed25519PrivateKey.generate().public_key()
    key = public.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
    ok(member.post("/ssh-keys", json={"public_key": key, "name": "laptop"}))
    ok(member.post("/me/tokens", json={"name": "scripts"}))
    ok(member.put("/me/calendar-feed"))
    ok(admin.put("/sign-in/secret", json={"section": "ldap", "password": "not a real one"}))
    for section in {each["section"] for each in ok(admin.get("/settings"))["items"]}:
        ok(admin.patch(f"/settings/{section}", json={}))
    ok(admin.post("/registries", json={"address": "registry.example.org", "username": "robot", "password": "unreal"}))
    ok(admin.post("/alert-channels", json={"name": "ops", "url": f"json://127.0.0.1:{hub.port}", "kinds": ["heat"]}))
    hub.invite()
    ok(admin.put("/images/pin", json={"image": IMAGE}))
    other = ok(admin.post("/projects", json={"name": "speech-lab"}))
    ok(admin.post("/folders", json={"name": "corpus", "path": "/data/corpus", "project_id": other["id"]}))
    return member, teacher, project


def add_containers(hub, member, project, first, second):
    def running(client=member, **fields):
        return hub.await_state(hub.run(client, image=IMAGE, server_id=first, wait=True, **fields), "running")

    container = running(name="thesis", env={"SEED": "1"}, project_id=project["id"])
    running(name="slice", mig_profile="1g.5gb")
    stopped = running(name="part", gpu_share=0.5)
    image = ok(member.post(f"/containers/{stopped['id']}/save", json={"name": "tools:v1"}))
    wait_until(lambda: ok(member.get(f"/own-images/{image['id']}"))["state"] == "ready")
    ok(member.post(f"/containers/{stopped['id']}/stop"))
    hub.await_state(stopped, "stopped")
    ok(member.patch(f"/containers/{container['id']}/ports/8888", json={"users": ["teacher1"]}))
    member_id = ok(member.get("/me"))["user"]["id"]
    ok(hub.admin.patch(f"/users/{member_id}", json={"quota_gib": 0.000001}))
    ok(member.post(f"/homes/{member_id}/measure"))
    mover = hub.user("member2")
    mover_id = ok(mover.get("/me"))["user"]["id"]
    ok(mover.delete(f"/containers/{running(mover, name='brief', gpus=0)['id']}"))
    wait_until(lambda: not ok(mover.get("/containers"))["items"])
    ok(mover.post(f"/homes/{mover_id}/move", json={"server_id": second}))
    wait_until(lambda: ok(mover.get(f"/homes/{mover_id}"))["server_id"] == second)
    ok(hub.admin.post("/image-pulls", json={"image": "busybox:1.36", "server_ids": [second]}))
    # Simulated servers have no image that only one of them could pull.
    hub.write(lambda db: db.add(Miss(user_id=member_id, name="docker.io/library/mine:latest", at=datetime.now(UTC))))
    return container


def add_tasks(hub, member, scratch):
    def submit(path="/tasks", **fields):
        return ok(member.post(path, json={"image": IMAGE, "command": ["sleep", "0.1"], **fields}))

    (scratch / "train.py").write_text("print('hello')\n")
    with client_of(hub, member) as client:
        code = client.code.send(scratch)
    task = submit(name="train", command=["echo", "epoch 1"], time_limit_s=1, code_id=code.id)
    once(hub, task, "failed")
    log = wait_until(lambda: hub.admin.get(f"/tasks/{task['id']}/logs").text)
    once(hub, submit(name="both", servers=2), "succeeded")
    submit("/sweeps", name="grid", grid={"seed": [1, 2]})
    later = submit(name="later", start_at=FAR.isoformat())
    ok(
        member.post(
            "/tasks", json={"image": IMAGE, "name": "last", "after": [later["id"]]}, headers={"Idempotency-Key": "1"}
        )
    )
    schedule = submit("/schedules", name="nightly", cron="0 3 * * *")
    ok(member.patch(f"/schedules/{schedule['id']}", json={"paused": True}))
    wait_until(lambda: ok(member.get("/sweeps"))["items"][0]["ended_at"])
    return task, log


def add_class_and_booking(hub, member, teacher, scratch):
    start = datetime.now(UTC) + timedelta(days=2)
    ok(member.post("/bookings", json={"name": "Deadline", **hours(start, 2)}))
    template = ok(hub.admin.post("/templates", json={"name": "Course", "image": IMAGE, "port": 8888}))
    body = {"name": "Deep learning", "template_id": template["id"], "students_per_gpu": 2, "students": ["member1"]}
    class_ = ok(teacher.post("/classes", json=body | {"lessons": [hours(start + timedelta(days=1), 2)]}))
    with client_of(hub, teacher) as client:
        client.classes.hand_out(class_["id"], [scratch / "train.py"])
        client.classes.collect(class_["id"], "Week 1")


def add_work_that_must_leave(hub, teacher, project, first):
    """The booking is the project's, so that its container runs on if the fixture is opened at that very hour."""
    hub.await_state(hub.run(teacher, name="guest", image=IMAGE, server_id=first), "running")
    times = hours(datetime.now(UTC) + timedelta(days=4), 2)
    ok(hub.admin.post("/bookings", json={"project_id": project["id"], "gpus": 3, "server_ids": [first], **times}))
    wait_until(lambda: "booking-warning" in notices(teacher), "the warning")


def add_pool(hub, member, folder):
    """Its cluster is gone afterwards, so it keeps no node and no work."""
    folder.mkdir()
    with ControlPlane(folder) as plane, Cluster(plane) as cluster:
        site = Site(hub, cluster).add("node-01")
        container = site.until(hub.run(member, image=IMAGE, pool_id=site.pool["id"]), "running")
        ok(member.delete(f"/containers/{container['id']}"))
        wait_until(lambda: member.get(f"/containers/{container['id']}").status_code == 404)
        cluster.delete("nodes", "node-01")
        wait_until(lambda: site.node("node-01") is None)


def add_upkeep(hub, second):
    admin = hub.admin
    wake = {"mac_address": "02:00:00:00:00:02", "address": "127.0.0.1", "port": hub.port}
    ok(admin.put(f"/servers/{second}/wake-on-lan", json=wake))
    ok(admin.put(f"/servers/{second}/maintenance", json={"state": "cordoned", "note": "New fans"}))
    ok(admin.put(f"/servers/{second}/drills", json={"fault": "heat", "gpu_uuid": _gpus(hub, second)[0]["uuid"]}))
    wait_until(lambda: ok(admin.get("/alerts"))["items"])
    # No route puts a server to sleep.
    board, server = hub.inside.service(Switchboard), hub.inside.fleet.find(second)
    hub.write(lambda db: sleeps.begin(db, board, server, timedelta(minutes=30), 240.0, datetime.now(UTC)))
    wait_until(lambda: ok(admin.get("/power-operations"))["items"][0]["ended_at"], timeout_s=90)
    bmc = {
        "protocol": "redfish",
        "host": "127.0.0.1",
        "port": hub.port,
        "username": "admin",
        "password": "not a real one",
    }
    ok(admin.put(f"/servers/{second}/bmc", json=bmc))


def _gpus(hub, server_id):
    return ok(hub.admin.get(f"/servers/{server_id}"))["gpus"]

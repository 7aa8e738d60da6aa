import pytest

from gpuyard.hub.homes.tables import Home, Move
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.mounts import Storage
from tests.hub.harness import RunningHub, ok, refused
from tests.lab import gpuyard, wait_until
from tests.lab.hub import PASSWORD


@pytest.fixture
def hub(tmp_path):
    hub = RunningHub(tmp_path)
    yield hub
    hub.close()


def server(hub, name, storage):
    puppet = hub.puppet(name, gpus=1)
    puppet.inventory = type(puppet.inventory)(docker=puppet.inventory.docker, storage=storage)
    puppet.connect()
    hub.await_status(puppet, "online")
    return puppet


def test_work_that_waited_together_makes_one_home(hub):
    puppets = [server(hub, name, Storage()) for name in ("gpu-01", "gpu-02")]
    for puppet in puppets:
        puppet.close()
        hub.await_status(puppet, "offline")
    first, second = hub.run(wait=True), hub.run(wait=True)

    def bring_back(db):
        for each in hub.inside.fleet.servers():
            each.online = True

    hub.write(bring_back)
    assert hub.run(gpus=0, home=False)["state"] == "starting"
    assert hub.await_state(first, "starting")["home"]
    wait_until(lambda: hub.await_state(second, "queued")["reason_code"] == "home-server-full")


def test_a_home_on_a_deleted_server_holds_work_until_it_is_given_up(hub):
    gone, member = server(hub, "gpu-01", Storage()), hub.user("member1")
    container = hub.run(member)
    gone.tell(gone.order(container), "running", started_at=gone.gpus[0].sampled_at)
    hub.await_state(container, "running")
    gone.close()
    hub.await_status(gone, "offline")
    ok(hub.admin.delete(f"/servers/{gone.id}"))
    other = server(hub, "gpu-02", Storage())
    waiting = hub.run(member, wait=True)
    assert (waiting["reason_code"], "give the home up" in waiting["reason"]) == ("home-unreachable", True)
    ok(hub.admin.delete("/homes/member1"))
    assert other.order(waiting).spec.home.is_new


def with_home(hub, name, puppet):
    member = hub.user(name)
    user_id = ok(member.get("/me"))["user"]["id"]
    hub.write(lambda db: db.add(Home(user_id=user_id, server_id=puppet.id, made=True)))
    return member, user_id


def test_a_home_that_is_not_where_the_hub_has_it_is_pointed_out(hub):
    member, _ = with_home(hub, "member1", server(hub, "gpu-01", Storage()))
    server(hub, "gpu-02", Storage(local_homes=("member1",)))
    (notice,) = wait_until(lambda: ok(member.get("/notices"))["items"])
    assert notice["detail"].startswith("gpu-02 has another home of yours")
    assert "missing from gpu-01. gpu-02 reports a home" in ok(member.get("/homes/member1"))["problem"]
    ok(hub.admin.delete("/homes/member1"))
    assert ok(member.get("/homes/member1"))["place"] == "none"


def test_a_home_that_the_hub_has_no_record_of_counts_only_once_an_admin_accepts_it(hub):
    member, asked = hub.user("member1"), []
    claimant, other = server(hub, "gpu-01", Storage(local_homes=("member1",))), server(hub, "gpu-02", Storage())
    home = ok(member.get("/homes/member1"))
    assert (home["place"], home["unrecorded_on"]) == ("none", ["gpu-01"])
    assert home["problem"].endswith("gpuyard homes accept gpu-01 --user member1")
    container = hub.run(member, server_id=other.id)
    other.tell(other.order(container), "running", started_at=other.gpus[0].sampled_at)
    assert list(wait_until(lambda: other.deeds)) == ["member1"]

    def accept(puppet):
        return hub.admin.post("/homes/member1/accept", json={"server_id": puppet.id})

    refused(accept(claimant), 409, "home-in-use")
    other.tell(other.order(container), "exited")
    hub.await_state(container, "stopped")
    refused(accept(other), 409, "no-home")
    claimant.answers["make-home"] = lambda request: asked.append(request["home"]["place"])
    assert (ok(accept(claimant))["server_name"], hub.run(member)["server_name"]) == ("gpu-01", "gpu-01")
    assert asked[0]["is_new"]  # so its agent checks that it is no namesake's

    def make_home(request):
        is_anothers = request["home"]["owner"]["username"] == "admin"
        return Problem(code="home-not-owned", detail="It is a namesake's.") if is_anothers else None

    hub.user("member2")
    claimant.answers["make-home"] = make_home
    claimant.set_inventory(storage=Storage(local_homes=("admin", "member1", "member2")))
    wait_until(lambda: ok(hub.admin.get("/homes/member2"))["unrecorded_on"])
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": hub.admin.headers["Authorization"].removeprefix("Bearer ")}
    done = gpuyard("homes", "accept", "gpu-01", "--yes", env=env)
    assert (done.returncode, done.stdout) == (1, "The home of member2 is now on gpu-01.\n")
    assert "admin: It is a namesake's." in done.stderr


def test_a_server_that_knows_a_shared_disks_name_and_id_does_not_pass_for_having_it(hub):
    disk = Storage(shared_root="lab-nfs", shared_key="a secret")
    first = server(hub, "gpu-01", disk)
    disk_id = first.order(hub.run(gpus=0)).spec.home.root
    for number, (name, key) in enumerate([("lab-nfs", ""), (disk_id, ""), disk_id.split("#")]):
        liar = server(hub, f"liar-{number}", Storage(shared_root=name, shared_key=key))
        assert hub.ask_for_one(server_id=liar.id).status_code == 409
    assert hub.run(server_id=server(hub, "gpu-02", disk).id)["state"] == "starting"
    assert ok(hub.admin.get("/homes/admin"))["shared_root"] == "lab-nfs"
    assert "a secret" not in disk_id + hub.admin.get(f"/servers/{first.id}").text


def test_no_home_moves_onto_a_shared_disk_from_which_an_absent_server_will_delete_its_copy(hub):
    source = server(hub, "gpu-01", Storage(local_homes=("member1",)))
    absent, other = (server(hub, name, Storage(shared_root="lab-nfs")) for name in ("gpu-02", "gpu-03"))
    absent.close()
    hub.await_status(absent, "offline")
    member, user_id = with_home(hub, "member1", source)
    cut = {"source_id": source.id, "target_id": absent.id, "root": "disk", "state": "failed", "source_told": True}
    hub.write(lambda db: db.add(Move(user_id=user_id, **cut)))
    assert "gpu-02" in refused(member.post("/homes/member1/move", json={"server_id": other.id}), 409, "home-moving")


def test_an_account_is_refused_with_its_cause(hub):
    puppet, member, manager = server(hub, "gpu-01", Storage()), hub.user("member1"), hub.user("manager1", "manager")
    path = f"/users/{ok(member.get('/me'))['user']['id']}"
    for fields in ({"uid": 0}, {"uid": 999}, {"uid": 65534}, {"gid": 0}, {"groups": [6]}, {"home_path": "../x"}):
        assert hub.admin.patch(path, json=fields).status_code == 422
    assert "admin" in refused(hub.admin.patch(path, json={"uid": 50000}), 409, "uid-taken")
    new = {"username": "member2", "password": PASSWORD, "uid": 1_900_000_000}
    refused(manager.post("/users", json=new), 403, "forbidden")
    assert ok(hub.admin.post("/users", json=new))["uid"] == 1_900_000_000
    assert ok(hub.user("member3").get("/me"))["user"]["uid"] == 50003

    refused(member.post("/containers", json={"image": "busybox", "root": True}), 403, "root-refused")
    container = hub.run(member)
    puppet.tell(puppet.order(container), "running", started_at=puppet.gpus[0].sampled_at)
    hub.await_state(container, "running")
    refused(hub.admin.patch(path, json={"home_path": "/nfs/member1"}), 409, "home-in-use")
    puppet.tell(puppet.order(container), "exited")
    hub.await_state(container, "stopped")
    assert "containers" in refused(hub.admin.patch(path, json={"uid": 1234}), 409, "uid-in-use")
    assert [home["owner"] for home in ok(member.get("/homes"))["items"]] == ["member1"]
    refused(member.get("/homes/admin"), 404, "no-such-home")


def test_a_folder_goes_to_its_projects_work_on_a_server_that_has_it(hub):
    lacking, having = server(hub, "gpu-01", Storage()), server(hub, "gpu-02", Storage(allowed_paths=("/data",)))
    member, stranger = hub.user("member1"), hub.user("member2")
    project = ok(hub.admin.post("/projects", json={"name": "vision", "members": ["member1"]}))["id"]
    body = {"name": "sets", "path": " /data//sets/ ", "read_only": False, "project_id": project}
    assert ok(hub.admin.post("/folders", json=body))["lacking"][0]["server_name"] == "gpu-01"
    refused(hub.admin.post("/folders", json={"name": "sets", "path": "/data/other"}), 409, "name-taken")
    refused(hub.admin.post("/folders", json={"name": "inner", "path": "/data/sets/inner"}), 409, "folder-nested")
    assert [[folder["path"] for folder in ok(each.get("/folders"))["items"]] for each in (member, stranger)] == [
        [None],
        [],
    ]

    asked = member.post("/containers", json={"image": "busybox", "project_id": project, "server_id": lacking.id})
    assert refused(asked, 409, "no-such-folder").startswith("gpu-01 does not have the shared folder sets.")
    assert [each.path for each in having.order(hub.run(member, project_id=project)).spec.folders] == ["/data/sets"]
    assert lacking.order(hub.run(stranger)).spec.folders == ()

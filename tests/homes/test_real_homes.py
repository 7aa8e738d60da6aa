"""Homes, accounts and shared folders on real engines."""

import io
import os
import struct
import subprocess
import tarfile
from types import SimpleNamespace

import pytest

from tests.hub.harness import ok, refused
from tests.lab import BUSYBOX, GPUYARD, wait_until

AWKWARD_FILES = r"""
mkdir -p locked/deep empty && head -c 3000000 /dev/urandom > locked/deep/data && ln locked/deep/data twin
echo text > "$(printf 'line\nbreak \377')" && echo text > ./--flag && mkfifo pipe && ln -s /nowhere dangling
dd if=/dev/urandom of=sparse bs=1024 count=1 seek=5000000 && chmod 2750 empty && chmod 555 locked
touch -d '2001-02-03 04:05:06' twin locked
"""
# The owner, the user 1234, the group, the mask and others may each read.
READ_ONLY_ACL = struct.pack("<I", 2) + b"".join(
    struct.pack("<HHi", tag, 4, 1234 if tag == 2 else -1) for tag in (1, 2, 4, 16, 32)
)


@pytest.fixture(scope="module")
def lab(real, tmp_path_factory):
    disk = tmp_path_factory.mktemp("disk")
    second = real.add_server("gpu-02", "--allow-path", disk)
    yield SimpleNamespace(disk=disk, second=second)
    assert "Traceback" not in second.agent.output()


def inside(server, container, script):
    return server.engine.docker("exec", container["docker_id"], "sh", "-c", f"({script}) 2>&1 || true")


def stop(real, container):
    ok(real.hub.admin.post(f"/containers/{container['id']}/stop"))
    real.hub.await_state(container, "stopped")


def start(real, container, state="running", **options):
    ok(real.hub.admin.post(f"/containers/{container['id']}/start", json=options))
    return real.hub.await_state(container, state)


def change(real, client, **fields):
    return ok(real.hub.admin.patch(f"/users/{ok(client.get('/me'))['user']['id']}", json=fields))


def tree(folder):
    def facts(path):
        stat = path.lstat()
        small = path.is_file() and stat.st_size < 2**22
        content = path.readlink() if path.is_symlink() else path.read_bytes() if small else None
        acls = {name: os.getxattr(path, name) for name in os.listxattr(path, follow_symlinks=False) if "acl" in name}
        size = None if path.is_dir() else stat.st_size
        return stat.st_mode, stat.st_uid, stat.st_mtime_ns, stat.st_nlink, size, content, acls

    return {path.relative_to(folder): facts(path) for path in folder.rglob("*")}


def test_a_home_outlives_its_container_and_moves_whole(real, lab):
    member, first, second = real.hub.user("student-01"), real.server, lab.second
    uid = ok(member.get("/me"))["user"]["uid"]
    container = real.running(member, server_id=first.id)
    assert inside(first, container, "echo $HOME $PWD; whoami; id -gn; grep student /etc/passwd").split("\n") == [
        "/home/student-01 /home/student-01",
        "student-01",
        "student-01",
        f"student-01:x:{uid}:{uid}::/home/student-01:/bin/sh",
    ]
    inside(first, container, AWKWARD_FILES + "echo installed > /tmp/package")
    old, new = (server.data / "homes" / "student-01" for server in (first, second))
    os.setxattr(old / "--flag", "system.posix_acl_access", READ_ONLY_ACL)
    os.setxattr(old / "locked", "system.posix_acl_default", READ_ONLY_ACL)
    os.setxattr(old / "--flag", "user.origin", b"is left behind, and must not fail the move")
    files = tree(old)
    assert (len(files), old.parent.stat().st_mode & 0o777) == (10, 0o700)
    assert "stop that first" in refused(
        member.post("/homes/student-01/move", json={"server_id": second.id}), 409, "home-in-use"
    )
    stop(real, container)

    moved = subprocess.run(
        [*GPUYARD, "homes", "move", "gpu-02"], env=os.environ | real.env(member), capture_output=True, text=True
    )
    assert moved.stdout == "The home is now on gpu-02.\n", moved.stderr
    assert container["name"] in moved.stderr
    assert tree(new) == files
    assert (new / "sparse").stat().st_blocks < 100
    wait_until(lambda: not old.exists(), "the source to be set aside")
    assert [tree(copy) for copy in (old.parent / ".moved").iterdir()] == [files]

    # Its stopped container starts without the home, and then with it, as a small home follows unasked.
    container = start(real, container, home=False)
    assert inside(first, container, "cat /tmp/package; ls /home/student-01; echo 1 > $HOME/own; ls $PWD/own") == (
        "installed\n/local/student-01/own"
    )
    stop(real, container)
    container = start(real, container, home=True)
    assert inside(first, container, "cat ./--flag /local/student-01/own") == "text\n1"
    home = ok(member.post("/homes/student-01/measure"))
    assert 3_000_000 < home["home_bytes"] < 4_000_000
    assert home["container_bytes"] > 0
    ok(member.delete(f"/containers/{container['id']}"))
    assert tree(old) == files


def test_a_missing_home_refuses_the_start_until_an_admin_gives_it_up(real, lab):
    member, home = real.hub.user("student-02"), real.server.data / "homes" / "student-02"
    container = real.running(member, server_id=real.server.id)
    stop(real, container)
    refused(real.hub.admin.delete("/homes/student-02"), 409, "home-intact")
    home.rename(lab.disk / "lost")
    assert start(real, container, "failed")["reason_code"] == "home-missing"
    assert not home.exists()
    wait_until(lambda: ok(member.get("/homes/student-02"))["problem"], "the hub to hear of it")
    ok(real.hub.admin.delete("/homes/student-02"))
    start(real, container)
    assert home.is_dir()
    assert [notice["code"] for notice in ok(member.get("/notices"))["items"]] == ["home-given-up"]


def test_a_mapped_user_gets_their_own_home_groups_and_their_projects_folders(real, lab):
    member, admin, server = real.hub.user("member1"), real.hub.admin, lab.second
    for name, mode in {"home": 0o700, "sets": 0o777, "results": 0o770}.items():
        (lab.disk / name).mkdir()
        (lab.disk / name).chmod(mode)
    os.chown(lab.disk / "home", 1234, 100)
    os.chown(lab.disk / "results", 0, 2000)
    (lab.disk / "sets" / "digits").write_text("0123")
    change(real, member, uid=1234, gid=100, groups=[2000], home_path=str(lab.disk / "home"), may_be_root=True)
    project = ok(admin.post("/projects", json={"name": "vision", "members": ["member1"]}))["id"]
    sets, _ = (
        ok(admin.post("/folders", json={"name": name, "path": str(lab.disk / name), "project_id": project, **more}))
        for name, more in {"sets": {}, "results": {"read_only": False}}.items()
    )
    container = real.running(member, project_id=project)
    assert container["server_name"] == "gpu-02"
    said = inside(
        server, container, "id -u; id -G; cat /shared/sets/digits; touch mine /shared/results/ours /shared/sets/x"
    )
    assert said == "1234\n100 2000\n0123touch: /shared/sets/x: Read-only file system"
    assert [(lab.disk / path).stat().st_uid for path in ("home/mine", "results/ours")] == [1234, 1234]

    refused(member.post("/containers", json={"image": BUSYBOX, "root": True}), 409, "root-refused")
    stop(real, container)
    ok(admin.delete(f"/folders/{sets['id']}"))
    container = start(real, container, root=True, home=False)
    assert inside(
        server, container, "id -u; ls /shared/sets; grep CapEff /proc/self/status; touch /shared/results/x"
    ) == ("0\nCapEff:\t00000000000000cb\ntouch: /shared/results/x: Read-only file system")


def test_a_folder_whose_symlink_leaves_the_allowed_path_is_not_offered(real, lab, tmp_path):
    (lab.disk / "link").symlink_to(tmp_path)
    project = ok(real.hub.admin.post("/projects", json={"name": "speech"}))["id"]
    body = {"name": "link", "path": str(lab.disk / "link"), "project_id": project}
    ok(real.hub.admin.post("/folders", json=body))
    wait_until(lambda: not ok(real.hub.admin.get("/folders"))["items"][0]["server_count"], "the agent to look")
    asked = real.hub.ask_for_one(project_id=project, server_id=lab.second.id, home=False)
    assert f"--allow-path {tmp_path}" in refused(asked, 409, "no-such-folder")


def linked_image(engine, tag, links, files=None):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, target in links.items():
            link = tarfile.TarInfo(path)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)
    base = engine.docker("create", engine.make_image(f"{tag}-base", files))
    engine.docker("cp", "-", f"{base}:/", input=archive.getvalue())
    engine.docker("commit", base, tag)
    return base


def test_an_images_symlinks_do_not_lead_root_into_a_shared_folder(real, lab):
    server, team = lab.second, lab.disk / "team"
    team.mkdir()
    (team / "grades").write_text("for root alone\n")
    (team / "grades").chmod(0o600)
    project = ok(real.hub.admin.post("/projects", json={"name": "course"}))["id"]
    body = {"name": "team", "path": str(team), "project_id": project, "read_only": False}
    ok(real.hub.admin.post("/folders", json=body))
    where = {"project_id": project, "server_id": server.id, "home": False}

    linked_image(server.engine, "reads:1", {"etc/passwd": "/shared/team/grades"})
    assert "alone" not in inside(server, real.running(image="reads:1", **where), "cat /etc/passwd /shared/team/*")
    for number, links in enumerate([{"etc/profile.d": "/shared/team"}, {"shared/team": "/etc"}]):
        linked_image(server.engine, f"writes:{number}", links)
        failed = real.hub.await_state(real.hub.run(image=f"writes:{number}", gpus=0, **where), "failed")
        assert failed["reason_code"] == "image-unsafe"
    assert [path.name for path in team.iterdir()] == ["grades"]


def test_the_account_joins_the_images_own_and_an_applications_folder_stays_its_own(real, tmp_path):
    member, server = real.hub.user("member2"), real.server
    outside = tmp_path / "passwd"
    outside.write_text("untouched")
    files = {str(outside): "app:x:1000:1000::/app:/bin/sh\n", "app/main.py": "", "bin/bash": ""}
    base = linked_image(server.engine, "base:1", {"etc/passwd": str(outside)}, files)
    for tag, folder in {"app:1": "/app", "torch:1": "/workspace"}.items():
        server.engine.docker("commit", f"--change=WORKDIR {folder}", base, tag)
    app, torch = (real.running(member, image=image, server_id=server.id) for image in ("app:1", "torch:1"))
    assert inside(server, app, "pwd; cut -d: -f1,7 /etc/passwd") == "/app\napp:/bin/sh\nmember2:/bin/bash"
    assert inside(server, torch, "pwd") == "/home/member2"
    assert outside.read_text() == "untouched"
    assert torch["mounts"] == [{"kind": "home", "path": "/home/member2", "read_only": False}]

import io
import json
import random
import shutil
import tarfile
import tempfile
from base64 import b64encode
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from gpuyard.client import Client, FileError, HubError
from gpuyard.errors import GpuyardError
from tests.files.trees import MIB, contents, make_tree
from tests.hub.harness import ok
from tests.lab import GPUYARD, wait_until
from tests.web.pages import MARKUP, button, link, row


class Interrupted(Exception):
    pass


@pytest.fixture(scope="module")
def member(real):
    api = real.hub.user("member1")
    container = real.running(api, name="train", memory_mib=64)
    with Client(real.hub.url, real.env(api)["GPUYARD_TOKEN"]) as client:

        def sh(script):
            return real.server.engine.docker("exec", container["docker_id"], "sh", "-c", script).strip()

        yield SimpleNamespace(api=api, files=client.files, container=container, sh=sh, env=real.env(api))


@pytest.fixture
def outside():
    """A folder of the server that anyone may read and write, so that only the confinement protects it."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o777)
    (folder / "secret").write_text("of the server")
    (folder / "secret").chmod(0o666)
    yield folder
    found = {path.name: path.read_text() for path in folder.iterdir()}
    shutil.rmtree(folder)
    assert found == {"secret": "of the server"}


def workers(real):
    found = [each for each in psutil.process_iter(["ppid", "uids"]) if each.info["ppid"] == real.server.agent.pid]
    return [child for child in found if child.info["uids"].real != 0]


def home(real):
    return real.server.data / "homes" / "member1"


def test_the_command_copies_a_folder_in_and_out_as_its_owner(member, spawn, tmp_path):
    def gpuyard(*args, status=0):
        process = spawn([*GPUYARD, *args], env=member.env, cwd=tmp_path)
        assert process.wait() == status
        return process.output()

    source = make_tree(tmp_path / "src")
    assert gpuyard("cp", "src", "train:/tmp/project").startswith("Copied 7 files, ")
    assert member.sh("find /tmp/project | xargs stat -c %u 2>/dev/null | sort -u") == member.sh("id -u") != "0"
    gpuyard("cp", "train:/tmp/project", "back")
    assert contents(tmp_path / "back") == contents(source)
    gpuyard("cp", "src", "train:/tmp/part", "--exclude", "*.sh")
    gpuyard("cp", "train:/tmp/project", "part", "--exclude", "*.sh")
    assert {path.name for path in (tmp_path / "part").iterdir()} == {path.name for path in source.iterdir()} - {
        "run.sh"
    }
    assert member.sh("find /tmp/part /tmp/project -name run.sh") == "/tmp/project/run.sh"
    assert "such as .git" in gpuyard("cp", "src", "train:", "--exclude", "", status=2)
    listed = json.loads(gpuyard("files", "ls", "train:/tmp/project", "--json"))
    assert {file["name"] for file in listed} == {path.name for path in source.iterdir()}
    assert gpuyard("cp", "src/run.sh", "train:/etc/", status=1) == (
        "train:/etc/run.sh cannot be written: permission denied.\n"
    )


def test_a_home_needs_no_container_and_looking_does_not_make_one(real, tmp_path):
    with Client(real.hub.url, real.env(real.hub.user("member2"))["GPUYARD_TOKEN"]) as client:
        assert client.files.list() == []
        folder = real.server.data / "homes" / "member2"
        assert not folder.exists()
        client.files.upload(make_tree(tmp_path / "src"))
        assert contents(folder / "src") == contents(tmp_path / "src")
        assert (folder / "src" / "run.sh").stat().st_uid == folder.stat().st_uid != 0
        (folder / "latest").symlink_to("/home/member2/src/run.sh")
        client.files.download("latest", tmp_path)
        assert (tmp_path / "latest").read_text() == "echo run"
        with pytest.raises(FileError, match="whole home"):
            client.files.delete("src/..", recursive=True)
        client.files.move("latest", "src")
        client.files.delete("src/latest")
        assert [file.name for file in client.files.list()] == ["src"]


@pytest.mark.parametrize("container", ["train", None])
def test_a_symlink_cannot_lead_a_copy_out(real, member, outside, tmp_path, container):
    ways = {"absolute": "", "relative": "../" * 30, "self": "/proc/self/root", "first": "/proc/1/root"}
    (tmp_path / "links").mkdir()
    for name, way in ways.items():
        (tmp_path / "links" / name).symlink_to(f"{way}{outside}")
    (tmp_path / "note").write_text("of the user")
    member.files.upload(tmp_path / "links", container=container)
    for name in ways:
        with pytest.raises(FileError, match="no such file"):
            member.files.download(f"links/{name}/secret", tmp_path, container=container)
        with pytest.raises(FileError, match="no such file"):
            member.files.upload(tmp_path / "note", f"links/{name}/secret", container=container)


def test_a_folder_swapped_for_a_symlink_during_a_copy_does_not_lead_out(member, outside, tmp_path):
    member.sh("mkdir -p /tmp/swap/inner; echo mine >/tmp/swap/inner/secret")

    def swap(_):
        member.sh(f"rm -r /tmp/swap/inner; ln -s {outside} /tmp/swap/inner")

    with pytest.raises(FileError, match="inner/secret cannot be read: no such file"):
        member.files.download("/tmp/swap", tmp_path, container="train", on_progress=swap)
    assert list((tmp_path / "swap" / "inner").iterdir()) == []


def test_pipes_and_devices_are_never_opened(member, tmp_path):
    member.sh("mkdir /tmp/odd; mkfifo /tmp/odd/pipe")
    assert member.files.download("/tmp/odd", tmp_path, container="train").skipped == ["train:/tmp/odd/pipe"]
    with pytest.raises(FileError, match="a device, a pipe or a socket"):
        member.files.download(["/tmp/odd/pipe", "/dev/zero"], tmp_path, container="train")


def test_a_cut_copy_goes_on_by_itself_in_a_worker_with_no_privileges(real, member, tmp_path):
    (source := tmp_path / "big").write_bytes(random.Random(1).randbytes(MIB) * 48)
    seen = []

    def cut(progress):
        if progress.done_bytes > 40 * MIB and not seen:
            [worker] = workers(real)
            seen.append(Path(f"/proc/{worker.pid}/status").read_text())
            assert worker.memory_info().rss < 32 * MIB
            worker.kill()

    wait_until(lambda: not workers(real), "earlier workers to end with their tunnels")
    assert member.files.upload(source, on_progress=cut).reused_bytes > 40 * MIB
    assert (home(real) / "big").read_bytes() == source.read_bytes()
    assert all(line in seen[0] for line in ["CapPrm:\t0000000000000000", "NoNewPrivs:\t1"])


def test_a_full_disk_is_named_and_the_old_file_stays(member, tmp_path):
    member.sh("echo old >/dev/shm/model")
    with (tmp_path / "model").open("wb") as file:
        file.truncate(40 * MIB)
    with pytest.raises(FileError, match="train:/dev/shm/model cannot be written: the disk is full"):
        member.files.upload(tmp_path / "model", "/dev/shm", container="train")
    assert member.sh("cat /dev/shm/model; rm /dev/shm/.model*") == "old"


def test_a_download_link_resumes_and_never_runs_as_a_page(real, member):
    def link_to(path):
        body = {"download": b64encode(path.encode()).decode()}
        return ok(member.api.post(f"/containers/{member.container['id']}/files", json=body))["url"]

    member.sh("mkdir /tmp/site; cd /tmp/site; printf 0123456789 >a.html; ln -s /etc up; mkfifo pipe")
    whole = httpx.get(url := link_to("/tmp/site/a.html"))
    assert (whole.text, whole.headers["X-Content-Type-Options"]) == ("0123456789", "nosniff")
    assert whole.headers["Content-Disposition"].startswith("attachment")
    assert whole.headers["Content-Security-Policy"].startswith("sandbox")
    rest = {"Range": "bytes=4-", "If-Range": whole.headers["ETag"]}
    assert ((answer := httpx.get(url, headers=rest)).status_code, answer.text) == (206, "456789")
    member.sh("printf changed >/tmp/site/a.html")
    assert ((answer := httpx.get(url, headers=rest)).status_code, answer.text) == (200, "changed")
    with tarfile.open(fileobj=io.BytesIO(httpx.get(link_to("/tmp/site")).content)) as tar:
        assert sorted(tar.getnames()) == ["site", "site.left-out.txt", "site/a.html", "site/up"]
        assert tar.getmember("site/up").linkname == "/etc"


def test_an_admin_who_looks_in_is_logged(real, member):
    ok(real.hub.admin.post(f"/containers/{member.container['id']}/files", json={}))
    assert [(entry["actor"], entry["target"]) for entry in real.hub.log("container.enter")] == [("admin", "train")]


def test_the_browser_uploads_resumes_renames_downloads_and_deletes(real, member, page, tmp_path):
    name = MARKUP.replace("/", "") + " ü%41"
    (source := tmp_path / "weights").write_bytes(random.Random(2).randbytes(9 * MIB))

    def interrupt(progress):
        if progress.done_bytes:
            raise Interrupted

    member.files.make_folder(name)
    member.files.make_folder(".cache")
    with pytest.raises(Interrupted):
        member.files.upload(source, name, on_progress=interrupt)
    page.goto(f"{real.hub.url}/files#token={member.env['GPUYARD_TOKEN']}")
    expect(link(page, name)).to_be_visible()
    expect(link(page, ".cache")).to_have_count(0)
    page.get_by_label("hidden item").click()
    expect(link(page, ".cache")).to_be_visible()
    link(page, name).press("Enter")
    expect(page.get_by_role("region", name="Files")).to_be_focused()
    expect(page.get_by_text("unfinished copy")).to_be_visible()
    chooser, dialog = page.locator("input[type=file]:not([webkitdirectory])"), page.get_by_role("dialog")
    chooser.set_input_files(source)
    expect(row(page, "weights")).to_contain_text("9.4 MB")
    assert {path.name: path.read_bytes() for path in (home(real) / name).iterdir()} == {"weights": source.read_bytes()}

    source.write_text("newer")
    chooser.set_input_files(source)
    button(dialog, "Replace").click()
    expect(row(page, "weights")).not_to_contain_text("MB")
    button(row(page, "weights"), "Rename").click()
    dialog.get_by_label("Name").fill("best")
    button(dialog, "Rename").click()
    with page.expect_download() as download:
        button(row(page, "best"), "Download").click()
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("best", "newer")

    link(page.get_by_label("Folders above"), "Home").click()
    button(row(page, name), "Delete").click()
    button(dialog, "Delete").click()
    expect(link(page, name)).to_have_count(0)
    assert not (home(real) / name).exists()


def test_a_worker_ends_with_its_container_which_then_says_how_to_reach_its_files(real, member, tmp_path):
    def stop(_):
        ok(member.api.post(f"/containers/{member.container['id']}/stop"))
        wait_until(lambda: not workers(real), "the worker to end")

    with pytest.raises(GpuyardError, match="not running"):
        member.files.download("/bin", tmp_path, container="train", on_progress=stop)
    with pytest.raises(HubError, match="Start it with no GPU"):
        member.files.list(container="train")

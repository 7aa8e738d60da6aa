"""Installing as a user does: no Node, no checkout, and the demo run from another folder."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import httpx
import pytest

from tests.docs import getting_started
from tests.lab import free_port, listening, need_programs, run
from tests.lab.hub import PASSWORD, signed_in
from tests.packaging.bytecode import lent_bytecode

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet", "--system-certs"]

# It is built as scripts/prepare has built the real one, by the pinned Node, and its one package is at hand.
SMALL_UI = {
    "package.json": json.dumps({"scripts": {"build": "node build.js"}, "devDependencies": {"builder": "file:builder"}}),
    "package-lock.json": json.dumps(
        {
            "lockfileVersion": 3,
            "packages": {
                "": {"devDependencies": {"builder": "file:builder"}},
                "builder": {"version": "1.0.0", "dev": True},
                "node_modules/builder": {"resolved": "builder", "link": True},
            },
        }
    ),
    "builder/package.json": json.dumps({"name": "builder", "version": "1.0.0"}),
    "build.js": 'require("builder");',
    "builder/index.js": 'require("fs").cpSync("src", "../src/gpuyard/hub/static", { recursive: true });',
    "src/index.html": '<script src="/app.js"></script>',
    "src/app.js": "",
}

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def without_node(tmp_path):
    need_programs("git")
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ("basename", "dirname", "env", "git", "mkdir", "sed", "sh", "uname"):
        (programs / name).symlink_to(shutil.which(name))
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    return {**os.environ, "PATH": str(programs)}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that changes not yet committed are tested too."""
    need_programs("git")
    copy = tmp_path_factory.mktemp("repository")
    run("git", "init", "--quiet", copy)
    run("git", "-C", copy, "config", "core.compression", "0")
    run("git", "-C", copy, f"--work-tree={ROOT}", "add", "--all")
    commit(copy)
    run("git", "-C", copy, "checkout", "--", ".")
    return copy


@pytest.fixture(scope="module")
def repository_with_small_ui(repository, tmp_path_factory):
    copy = tmp_path_factory.mktemp("small-ui")
    run("git", "clone", "--quiet", "--config=core.compression=0", repository, copy)
    shutil.rmtree(copy / "web")
    for name, text in SMALL_UI.items():
        (copy / "web" / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / "web" / name).write_text(text)
    run("git", "-C", copy, "add", "--all")
    commit(copy)
    return copy


def commit(folder):
    run("git", "-C", folder, "-c", "user.name=lab", "-c", "user.email=lab@example.org", "commit", "--message=lab")


def assert_the_demo_runs(up, env, spawn, folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    argv = [*up, "--demo", "--data", "data", "--port", port]
    demo = spawn(argv, env={**env, "GPUYARD_ADMIN_PASSWORD": PASSWORD}, cwd=folder)
    demo.wait_until(lambda: listening(port), "the demo to listen", timeout_s=400)
    api = signed_in(demo, url)
    demo.wait_until(lambda: any(row["status"] == "online" for row in api.get("/servers").json()["items"]))
    scripts = re.findall(r'<script[^>]* src="([^"]+)"', httpx.get(url).text)
    assert scripts
    for script in scripts:
        assert "javascript" in httpx.get(httpx.URL(url).join(script)).headers["content-type"]
    assert (folder / "data").is_dir()


def test_the_source_archive_has_all_that_the_real_ui_is_built_from(repository, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "--target=sdist", f"--directory={tmp_path}", cwd=repository)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert set(run("git", "-C", repository, "ls-files", "web").splitlines()) < packed


def test_a_wheel_built_from_the_source_archive_runs_the_demo(repository_with_small_ui, without_node, spawn, tmp_path):
    venv, repository = tmp_path / "venv", repository_with_small_ui
    run(*UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", repository, env=without_node)
    run(*UV, "venv", "--python", sys.executable, venv)
    pins = f"--constraint={ROOT}/requirements.txt"
    run(*UV, "pip", "install", "--python", venv, pins, *(tmp_path / "dist").glob("*.whl"))
    env = without_node | lent_bytecode(tmp_path / "bytecode", venv)
    assert_the_demo_runs([venv / "bin/gpuyard", "up"], env, spawn, tmp_path)


def test_pip_installs_the_whole_package_and_its_ui_from_a_git_address(repository_with_small_ui, without_node, tmp_path):
    venv = tmp_path / "venv"
    run(*UV, "venv", "--seed", "--python", sys.executable, venv)
    address = f"git+{repository_with_small_ui.as_uri()}"
    run(venv / "bin/pip", "install", "--no-compile", "--no-deps", address, env=without_node)
    # The libraries are borrowed: the wheel's test shows that they are declared, and that these files run the demo.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(str(Path(httpx.__file__).parents[1]))
    sources = run("git", "-C", repository_with_small_ui / "src", "ls-files").splitlines()
    assert [name for name in [*sources, "gpuyard/hub/static/app.js"] if not (packages / name).exists()] == []
    assert "--demo" in run(venv / "bin/gpuyard", "up", "--help", env=without_node, cwd=tmp_path)


def test_a_fresh_clone_does_as_getting_started_says_and_later_redoes_only_what_changed(
    repository_with_small_ui, without_node, spawn, tmp_path
):
    clone = tmp_path / "a clone"
    run("git", "clone", "--quiet", repository_with_small_ui, clone)
    env = without_node | lent_bytecode(tmp_path / "bytecode", clone / ".venv", clone / "src")
    getting_started.follow(clone, env, spawn, home=tmp_path)
    assert (clone / "src/gpuyard/hub/static/app.js").exists()
    assert not (clone / ".venv/bin/pytest").exists()

    def steps():
        done = subprocess.run([clone / "scripts/prepare", "run"], env=without_node, capture_output=True, check=True)
        return re.findall(r"^([A-Z].*)\.\.\.$", done.stderr.decode(), re.M)

    assert steps() == []
    (clone / "web/src/added.ts").write_text("export {};")
    assert steps() == ["Building the web UI"]

"""Code may bring something named `outputs`, and the task's own must be kept all the same."""

import asyncio
import io
import os
import subprocess
import tarfile
from types import SimpleNamespace

import pytest

from gpuyard.agent.results.runs import Runs
from gpuyard.gateway.pods.code import _UNPACK
from gpuyard.kube.objects.helpers import VERDICT_FILE
from gpuyard.protocol.results import CODE_INSIDE, OUTPUTS_INSIDE
from gpuyard.protocol.workloads import TaskRun

CODE_ID = "0" * 64
KINDS = {
    "folder": {"outputs/": None, "outputs/old/": None, "outputs/old/score": None},
    "file": {"outputs": None},
    "link to a folder": {"outputs": "data"},
    "link to nothing": {"outputs": "/nowhere"},
}


def tar_with(members):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        for name, link in {"data/": None, "data/rows": None, **members}.items():
            info = tarfile.TarInfo(name)
            info.type = tarfile.SYMTYPE if link else tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            info.mode, info.linkname = 0o755, link or ""
            tar.addfile(info)
    return packed.getvalue()


async def on_a_server(folder, tar):
    (folder / "code").mkdir()
    (folder / "code" / CODE_ID).write_bytes(tar)
    runs = Runs(None, folder, asyncio.create_task, lambda: None)
    owner = SimpleNamespace(uid=os.getuid(), gid=os.getgid())
    spec = SimpleNamespace(task=TaskRun(task_id="task", attempt=1, code_id=CODE_ID), owner=owner)
    await runs.provide("run", spec)
    (code,) = folder.glob("runs/*/code")
    entry = SimpleNamespace(order=SimpleNamespace(workload_id="run", want="running", spec=spec), container=None)
    return code, lambda: runs.follow(entry)


@pytest.mark.parametrize("kind", KINDS)
async def test_it_gives_way_to_the_link_on_a_server_and_to_a_mount_point_in_a_pod(tmp_path, kind):
    on_server, _ = await on_a_server(tmp_path, tar := tar_with(KINDS[kind]))
    (in_pod := tmp_path / "pod").mkdir()
    script = _UNPACK.replace(VERDICT_FILE, "verdict").replace(f"cd {CODE_INSIDE}", "cd pod")
    assert CODE_INSIDE not in script
    await asyncio.to_thread(subprocess.run, ["sh", "-c", script], input=tar, cwd=tmp_path, check=True)
    assert str((on_server / "outputs").readlink()) == OUTPUTS_INSIDE
    assert ((in_pod / "outputs").is_symlink(), list((in_pod / "outputs").iterdir())) == (False, [])
    assert all((code / "data/rows").exists() for code in (on_server, in_pod))


@pytest.mark.parametrize("has_other", [True, False])
@pytest.mark.parametrize("is_remade", [True, False])
async def test_a_server_keeps_a_folder_that_the_task_made_in_place_of_the_link(tmp_path, is_remade, has_other):
    code, end = await on_a_server(tmp_path, tar_with({}))
    if has_other:
        (code.parent / "outputs/score").write_text("written to $GPUYARD_OUTPUT")
    if is_remade:
        (code / "outputs").unlink()
        (code / "outputs").mkdir()
        (code / "outputs/score").write_text("0.9")
    await (run := end()).following
    assert (run.left.output_files, run.outputs.is_symlink()) == (is_remade + has_other, False)
    assert not (run.outputs / "outputs").is_symlink()

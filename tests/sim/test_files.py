"""A simulated server's files. The simulator's folder is `sim`, and what lies beside it must stay out of reach."""

import errno
import os
from contextlib import asynccontextmanager

import msgspec
import pytest
from msgspec.structs import replace

from gpuyard.agent.edges import Mount, NewContainer
from gpuyard.client.files.records import cause_of
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.session import Pending, Session
from gpuyard.protocol.workloads import ContainerSpec, Owner
from gpuyard.sim import confinement
from gpuyard.sim.blueprint import PYTORCH, idle_fleet
from gpuyard.sim.server import SimServer

SPEC = ContainerSpec(name="train", owner=Owner(username="member1", uid=20001, gid=20001), image=PYTORCH, gpu_uuids=())
NEW = NewContainer(name="train", workload_id="w", image=PYTORCH, network="net", spec=SPEC)


class Visit(Session):
    def __init__(self, worker):
        super().__init__()
        self._worker = worker

    async def send(self, request, data=b""):
        await self._worker.send(frames.pack(request, data))
        head, data = frames.unpack(await self._worker.receive())
        (pending := Pending()).settle((msgspec.json.decode(head, type=frames.Reply), data))
        return pending

    async def refusal(self, request, data=b""):
        with pytest.raises(OSError) as refused:  # noqa: PT011
            await (await self.send(request, data)).reply()
        return errno.errorcode[refused.value.errno]

    async def create(self, path, **more):
        await self.ask(frames.Open(handle := self.new_handle(), path, write=True, create=True, **more))
        return handle


@pytest.fixture
async def edges(tmp_path):
    return SimServer(idle_fleet(1, 0)[0], "fleet", tmp_path / "sim").edges


@asynccontextmanager
async def visiting(edges, *mounts, name="train"):
    async with edges.files.in_container(await edges.engine.create(replace(NEW, name=name, mounts=mounts))) as worker:
        yield Visit(worker)


def mount(source, target, read_only=False):
    source.mkdir(exist_ok=True)
    return Mount(source=str(source), target=target, read_only=read_only)


async def test_no_path_link_or_mount_leads_out_of_the_simulators_folder(edges, tmp_path):
    beside, home = mount(tmp_path / "beside", "/beside"), mount(tmp_path / "sim/home", "/home")
    (kept := tmp_path / "beside/kept").write_text("kept")
    (tmp_path / "sim/home/link").symlink_to(kept.parent)
    ways = {
        bytes(kept): "ENOENT",
        b"/" + bytes(kept): "ENOENT",
        b"../" * 20 + bytes(kept): "ENOENT",
        b"/home/../../beside-not/kept": "ENOENT",
        b"/home/../engine.json": "ENOENT",
        b"/home/link/kept": "EPERM",
        b"/home/link": "EPERM",
        b"/beside/kept": "EACCES",
        b"/home/\0": "EINVAL",
    }
    async with visiting(edges, beside, home) as visit:
        own = await visit.create(b"own")
        for path, why in ways.items():
            for request in (
                frames.Stat(path),
                frames.Open(9, path, write=True, truncate=True),
                frames.OpenFolder(9, path),
                frames.SetStat(path, size_bytes=0),
                frames.Remove(path, recursive=True),
                frames.Rename(path, b"taken"),
            ):
                assert await visit.refusal(request) == why, request
        assert await visit.refusal(frames.Rename(b"own", b"/home/link/kept", replace=True)) == "EPERM"
        for hard in (False, True):
            for leads_to in (b"own", b"/beside/kept"):
                assert await visit.refusal(frames.Link(b"new", leads_to, hard)) == "EPERM"
        assert [entry.leads_to_folder async for entry in visit.entries(b"/home")] == [False]
        assert (await visit.ask(frames.RealPath(b"."))).path == b"/local/member1"
        await visit.ask(frames.Close(own))
    assert (os.listdir(kept.parent), kept.read_text()) == (["kept"], "kept")  # noqa: PTH208


async def test_mounts_stay_as_they_are_given_and_no_file_gets_an_owner_or_a_set_user_id_bit(edges, tmp_path):
    mounts = mount(tmp_path / "sim/data", "/data", read_only=True), mount(tmp_path / "sim/home", "/home")
    async with visiting(edges, *mounts, mount(tmp_path / "sim/code", "/code")) as visit:
        assert [entry.name async for entry in visit.entries(b"/data")] == []
        assert sorted([entry.name async for entry in visit.entries(b"/")]) == [b"data", b"home", b"local", b"tmp"]
        assert await visit.refusal(frames.Open(9, b"/data/new", create=True)) == "EROFS"
        for request in (frames.Remove(b"/home", recursive=True), frames.Rename(b"/home", b"taken")):
            assert await visit.refusal(request) == "EBUSY"
        for path in (b".", b".."):
            assert await visit.refusal(frames.Remove(path, recursive=True)) == "EPERM"
        handle = await visit.create(b"program", mode=0o6700)
        await visit.ask(frames.SetStat(handle, mode=0o6700, owner=(1, 1)))
        facts = await visit.facts(frames.Stat(handle))
        assert (facts.mode & 0o7777, facts.uid) == (0o700, os.geteuid())


async def test_what_is_stored_has_a_limit_and_deleting_makes_room(edges, monkeypatch):
    monkeypatch.setattr(confinement, "MAX_BYTES", 10**6)
    monkeypatch.setattr(confinement, "MAX_OPEN", 2)
    most = bytes(600_000)
    async with visiting(edges) as visit:
        first = await visit.create(b"first")
        await (await visit.send(frames.Write(first, 0), most)).reply()
        assert await visit.refusal(frames.SetStat(first, size_bytes=10**7)) == "EDQUOT"
        await visit.ask(frames.SetStat(first, size_bytes=len(most) - 1))  # as a copy that goes on does
        await visit.ask(frames.Remove(b"first"))  # it is still open
        for offset, data in [(0, most), (10**7, b"after a hole")]:
            await visit.ask(frames.OpenDraft(9, b"second"))
            assert await visit.refusal(frames.OpenFolder(8, b".")) == "EMFILE"
            assert await visit.refusal(frames.Write(9, offset), data) == "EDQUOT"
            assert await visit.refusal(frames.Finish(9, 0, 0)) == "EDQUOT"
            assert await visit.refusal(frames.Close(9, discard=True)) == "EDQUOT"
        await visit.ask(frames.Close(first))
        await (await visit.send(frames.Write(await visit.create(b"second"), 0), most)).reply()
        assert await visit.refusal(frames.MakeFolder(b"a/" * 40, parents=True)) == "ENAMETOOLONG"
        with pytest.raises(OSError, match="keeps at most") as refused:  # noqa: PT012
            for number in range(100):
                await visit.ask(frames.Close(await visit.create(b"empty-%d" % number)))
    assert cause_of(refused.value) == "the simulator keeps at most 0.001 GB of files"


async def test_a_containers_folder_is_made_at_the_first_look_and_goes_with_its_last_replacement(edges, tmp_path):
    await edges.engine.remove(await edges.engine.create(NEW))
    assert not (tmp_path / "sim/containers").exists()
    async with visiting(edges) as visit:
        await visit.create(b"notes")
    async with visiting(edges, name="with-other-gpus") as visit:
        await edges.engine.remove((await edges.engine.container("train")).id)
        assert await visit.look(b"notes")
    await edges.engine.remove((await edges.engine.container("with-other-gpus")).id)
    assert list((tmp_path / "sim/containers").iterdir()) == []

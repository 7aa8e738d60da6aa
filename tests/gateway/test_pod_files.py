"""A pod's files are reached with its own programs. They must answer as an agent's worker does."""

import asyncio
import contextlib
import os
import stat

import pytest

from gpuyard.gateway.line import raw
from gpuyard.gateway.pods import disk, errands
from gpuyard.gateway.pods.files import serve_files
from gpuyard.gateway.pods.loopback import tunnel_pair
from gpuyard.gateway.pods.programs import Stream
from gpuyard.gateway.stalls import USER_ID
from gpuyard.protocol.files import frames as f
from gpuyard.protocol.files.disk import Disk
from gpuyard.protocol.files.errands import ContainerFiles
from gpuyard.protocol.files.session import TunnelSession
from gpuyard.protocol.tunnel import Ready, TunnelCut, TunnelError
from tests.lab.packages import unpacked_docker

ODD = b'-it\'s "$(odd)" \\n\n*\xff\x01'
DATA = os.urandom(300_000)
TIME_NS = 1_700_000_000 * 10**9
STORY = [
    f.MakeFolder(b"a/b", parents=True),
    f.MakeFolder(b"a"),
    f.MakeFolder(b"no/such"),
    f.MakeFolder(b"private", 0o700),
    f.Stat(b"missing"),
    f.Stat(b""),
    f.Stat(b"nul\0"),
    f.Open(1, b"missing"),
    (f.Write(1, 0), b"touch run\n"),
    f.Open(1, b"a"),
    f.Open(1, b"pipe"),
    f.Open(1, b"no/such", write=True, create=True),
    f.Open(1, ODD, write=True, create=True, exclusive=True, mode=0o640),
    f.Open(1, b"other", write=True, create=True),
    (f.Write(1, 0), DATA),
    (f.Write(1, 400_000), b"after a hole\n"),
    (f.Write(1, 5), b""),
    f.Read(1, 299_990, 100),
    f.Read(1, 400_005, 100),
    f.Read(1, 500_000, 100),
    f.Checksum(1, 7, 350_000),
    f.Sync(1),
    f.SetStat(1, size_bytes=10, mode=0o751, times_ns=(TIME_NS, TIME_NS)),
    f.Stat(1),
    f.Close(1),
    f.Close(1),
    f.Open(1, ODD, write=True, create=True, exclusive=True),
    f.Open(1, ODD, write=True, append=True),
    (f.Write(1, 0), b"appended"),
    f.Read(1, 0, 100),
    f.Open(2, ODD),
    (f.Write(2, 0), b"read only"),
    f.Stat(ODD + b"/under"),
    f.Link(b"to-folder", b"a"),
    f.Link(b"to-folder", b"elsewhere"),
    f.Link(b"dangling", ODD + b"\n"),
    f.Link(b"a/hard", ODD, hard=True),
    f.Stat(b"to-folder"),
    f.Stat(b"to-folder", follow=False),
    f.ReadLink(b"dangling"),
    f.ReadLink(b"a"),
    f.OpenFolder(3, b"."),
    f.ReadFolder(3),
    f.OpenFolder(4, ODD),
    f.OpenFolder(4, b"missing"),
    f.OpenFolder(4, b"a/b"),
    f.ReadFolder(4),
    f.OpenDraft(5, b"a"),
    f.OpenDraft(5, b"a/hard"),
    f.OpenDraft(6, b"a/hard"),
    (f.Write(5, 0), b"half"),
    f.Finish(5, 8, TIME_NS),
    f.Close(5),
    f.OpenDraft(5, b"a/hard"),
    (f.Write(5, 4), b"more"),
    f.Finish(5, 8, TIME_NS),
    f.Stat(b"a/hard"),
    f.OpenDraft(5, b"unwanted"),
    f.Close(5, discard=True),
    f.Rename(b"a/hard", ODD),
    f.Rename(b"missing", b"new"),
    f.Rename(b"a/hard", b"dangling", replace=True),
    f.Rename(b"a/b", b"moved"),
    f.Remove(b"a"),
    f.Remove(b"missing"),
    f.Remove(b"to-folder/", recursive=True),
    f.MakeFolder(b"moved/deep/er", parents=True),
    f.Remove(b"moved", folder=True),
    f.Remove(b"moved", recursive=True),
    f.Remove(b".", recursive=True),
    f.Open(7, b"dangling", write=True, truncate=True),
]


class Local:
    """In place of a pod's container: the same shell, in a folder here."""

    def __init__(self, home, sh):
        self._home, self._sh, self.pods, self.pod_name = home, sh, self, ""

    def path(self, _):
        return str(self._home)

    @contextlib.asynccontextmanager
    async def start(self, command):
        env = {"HOME": str(self._home), "PATH": "/usr/bin:/bin"}
        self._child = await asyncio.create_subprocess_exec(*self._sh, *command[1:], stdin=-1, stdout=-1, env=env)
        try:
            yield self
        finally:
            self._child.stdin.close()
            await self._child.communicate()

    async def write(self, data):
        self._child.stdin.write(data)
        await self._child.stdin.drain()

    async def next_output(self):
        return (Stream.OUT, data) if (data := await self._child.stdout.read(65536)) else None


@contextlib.asynccontextmanager
async def files_of(home, programs="gnu"):
    sh = ["/bin/sh"] if programs == "gnu" else [next(unpacked_docker().glob("**/bin/busybox")), "sh"]
    near, far = tunnel_pair()
    serving = asyncio.create_task(serve_files(None, far, Local(home, sh)))
    try:
        async with asyncio.timeout(60):
            await near.expect(Ready)
            async with TunnelSession(near) as session:
                yield session
    finally:
        serving.cancel()
        await asyncio.wait([serving])


def outline(facts):
    is_set = facts.modified_ns == TIME_NS
    return facts.mode, facts.size_bytes * (not facts.is_folder), facts.uid, facts.links, is_set


def told(reply, data):
    entries = sorted((each.name, outline(each.facts), each.link, each.leads_to_folder) for each in reply.entries)
    return reply.facts and outline(reply.facts), entries, reply.path, reply.crc32, data


def tree(top):
    found = {path.relative_to(top): path.lstat() for path in top.rglob("*")}
    return {
        path: (facts.st_mode, stat.S_ISREG(facts.st_mode) and (top / path).read_bytes())
        for path, facts in found.items()
    }


@pytest.mark.parametrize("programs", ["gnu", "busybox"])
async def test_each_request_has_the_outcome_that_it_has_under_an_agent(programs, tmp_path, monkeypatch):
    for name in ("agent", "pod"):
        (tmp_path / name).mkdir()
        os.mkfifo(tmp_path / name / "pipe")
    monkeypatch.chdir(tmp_path / "agent")
    umask = os.umask(0o022)
    with contextlib.closing(Disk()) as worker:
        steps = [step if isinstance(step, tuple) else (step, b"") for step in STORY]
        wanted = [worker.carry_out(*step) for step in steps]
    os.umask(umask)
    async with files_of(tmp_path / "pod", programs) as session:
        answers = [await session.send(*step) for step in steps]  # none waits for the one before
        for (request, _), answer, (reply, data) in zip(steps, answers, wanted, strict=True):
            try:
                got = told(await answer.reply(), await answer.data())
            except OSError as error:
                got = error.strerror
            assert got == (reply.cause if reply.error else told(reply, data)), request
        assert (await session.ask(f.RealPath(b"a/../new"))).path.endswith(b"/new")
        assert (await session.ask(f.Space(b"."))).space[2] == os.statvfs(tmp_path).f_blocks
    assert tree(tmp_path / "pod") == tree(tmp_path / "agent")


async def test_a_file_that_is_replaced_while_it_is_open_is_not_mixed_with_its_successor(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).write_text(name)
    async with files_of(tmp_path) as session:
        await session.ask(f.Open(1, b"old", write=True))
        (tmp_path / "new").replace(tmp_path / "old")
        for request, data in ((f.Read(1, 0, 3), b""), (f.Write(1, 0), b"mkdir run\n" * 20_000), (f.Close(1), b"")):
            with pytest.raises(OSError, match="Stale"):
                await (await session.send(request, data)).reply()
    assert tree(tmp_path).keys() == {(tmp_path / "old").relative_to(tmp_path)}
    assert (tmp_path / "old").read_text() == "new"


async def test_a_folder_that_is_too_large_to_list_says_so_and_the_session_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "MAX_LIST_BYTES", 1000)
    for number in range(600):
        (tmp_path / f"{number:0200}").touch()
    async with files_of(tmp_path) as session:
        with pytest.raises(OSError, match="too many entries"):
            await session.ask(f.OpenFolder(1, b"."))
        monkeypatch.undo()
        assert len([entry async for entry in session.entries(b".")]) == 600


async def test_a_sender_waits_for_its_reader_and_what_it_sent_outlives_its_close():
    near, far = tunnel_pair()
    async with far:
        sends = [asyncio.create_task(far.send(bytes([number]))) for number in range(3)]
        await asyncio.sleep(0)
        assert [each.done() for each in sends] == [True, True, False]
        assert await near.receive() == b"\0"
        await sends[2]
    assert [await near.receive(), await near.receive()] == [b"\1", b"\2"]
    with pytest.raises(TunnelCut):
        await near.receive()


async def test_no_user_takes_all_of_the_connections_into_pods(monkeypatch):
    monkeypatch.setattr(errands, "MAX_STREAMS", errands.MAX_COPIES_OF_A_USER + 1)
    pods, copy = errands.PodErrands(None), raw(ContainerFiles(workload_id="a"))
    async with contextlib.AsyncExitStack() as held:  # it never yields, so none of them begins
        USER_ID.set("one")
        for _ in range(errands.MAX_COPIES_OF_A_USER):
            await held.enter_async_context(pods.open(None, copy))
        with pytest.raises(TunnelError, match="One user can have 16 copies"):
            await held.enter_async_context(pods.open(None, copy))
        USER_ID.set("another")
        await held.enter_async_context(pods.open(None, copy))
        with pytest.raises(TunnelError, match="The hub has 17 connections"):
            await held.enter_async_context(pods.open(None, copy))

"""The copy itself, between two sessions on this machine."""

import asyncio
import os
import random
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from gpuyard.cli.containers.files import place_of
from gpuyard.client import FileError
from gpuyard.client.files.copying import Copy
from gpuyard.client.files.plan import End
from gpuyard.client.files.remote import LocalSession
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.session import Pending
from gpuyard.protocol.tunnel import TunnelCut, TunnelError
from tests.files.trees import MIB, contents, make_tree


class Cut(LocalSession):
    """It carries out so many requests, and the answer to the last is lost."""

    def __init__(self, requests):
        super().__init__()
        self.left = requests

    async def send(self, request, data=b""):
        self.left -= 1
        pending = await super().send(request, data) if self.left >= 0 else Pending()
        if self.left <= 0:
            pending.settle(TunnelCut())
        return pending


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copy_of(source, target):
    return Copy([os.fsencode(source)], os.fsencode(target), None, None)


def run(copy, source=None, target=None):
    with closing(source or LocalSession()) as source, closing(target or LocalSession()) as target:
        asyncio.run(copy.run(End(source, ""), End(target, "")))
    return copy.progress


@pytest.mark.parametrize(
    ("source", "target", "made"),
    [
        ("src", "new", "new/a"),
        ("src/", "new/", "new/a"),
        ("src", "out", "out/src/a"),
        ("src/.", "out", "out/a"),
        ("src/a", "out", "out/a"),
        ("src/a", "out/b", "out/b"),
    ],
)
def test_names_follow_the_rules_of_cp(source, target, made):
    Path("src").mkdir()
    Path("src/a").write_text("a")
    Path("out").mkdir(0o700)
    run(copy_of(source, target))
    assert Path(made).read_text() == "a"
    assert Path("out").stat().st_mode & 0o777 == 0o700


def test_a_cut_at_any_request_loses_nothing_and_nests_nothing():
    wanted, whole = contents(make_tree(Path("src"))), Cut(1000)
    run(copy_of("src", "uncut"), target=whole)
    for requests in range(1, 1000 - whole.left + 1):
        copy = copy_of("src", f"out-{requests}")
        with pytest.raises(TunnelError, match="cut"):
            run(copy, target=Cut(requests))
        again = Path(f"out-{requests}").exists() or requests % 2
        progress = run(copy if again else copy_of("src", f"out-{requests}"))
        assert contents(Path(f"out-{requests}")) == wanted
        assert (progress.done_files, progress.done_bytes) == (progress.total_files, progress.total_bytes)
    assert list(Path().glob(".*")) == []


@pytest.mark.parametrize(("changed_at_mib", "reused_mib"), [(35, 20), (18, 16), (0, 0)])
def test_a_partial_file_is_kept_only_as_far_as_it_matches(changed_at_mib, reused_mib):
    Path("big").write_bytes(random.Random(0).randbytes(MIB) * 36)
    Path("copy").write_text("old")
    with pytest.raises(TunnelError, match="cut"):
        run(copy_of("big", "copy"), target=Cut(3 + 20 * 4))
    assert Path("copy").read_text() == "old"
    with Path("big").open("r+b") as file:
        file.seek(changed_at_mib * MIB)
        file.write(b"changed")
    tracemalloc.start()
    progress = run(copy_of("big", "copy"))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (progress.reused_bytes, Path("copy").read_bytes()) == (reused_mib * MIB, Path("big").read_bytes())
    assert peak_bytes < 8 * MIB


def test_two_copies_never_write_one_draft():
    Path("a").write_text("a")
    with closing(LocalSession()) as other:
        asyncio.run(other.ask(frames.OpenDraft(1, b"b")))
        with pytest.raises(TunnelError, match="another copy is writing it"):
            run(copy_of("a", "b"))


@pytest.mark.parametrize("name", [b"..", b"../kept", b"/kept", b""])
def test_a_listing_cannot_name_a_place_outside_the_target(name):
    class Lying(LocalSession):
        async def send(self, request, data=b""):
            pending = await super().send(request, data)
            if isinstance(request, frames.ReadFolder):
                [entry] = (await pending.reply()).entries
                pending.settle((frames.Reply(entries=(replace(entry, name=name),)), b""))
            return pending

    Path("src").mkdir()
    Path("src/a").touch()
    with pytest.raises(TunnelError, match="makes no sense"):
        run(copy_of("src", "out"), source=Lying())
    assert list(Path().iterdir()) == [Path("src")]


def test_links_from_an_earlier_copy_are_never_written_through():
    for folder in ("kept", "first", "second/folder", "third"):
        Path(folder).mkdir(parents=True)
    Path("kept/file").write_text("kept")
    Path("first/folder").symlink_to("../kept")
    Path("first/file").symlink_to("../kept/file")
    Path("second/folder/file").write_text("new")
    Path("third/file").write_text("new")
    run(copy_of("first", "out"))
    with pytest.raises(FileError, match="a file or a link has that name"):
        run(copy_of("second/.", "out"))
    run(copy_of("third/.", "out"))
    assert (Path("kept/file").read_text(), Path("out/file").read_text()) == ("kept", "new")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (":a", (None, "a")),
        ("home:~/a:b", (None, "a:b")),
        ("member1/train:/tmp", ("member1/train", "/tmp")),
        ("./12:30.log", None),
        ("notes", None),
    ],
)
def test_a_place_is_written_as_for_scp(text, place):
    assert place_of(text) == place

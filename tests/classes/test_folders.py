"""The gateway's side of hand-outs and collections, on a folder of this machine."""

import asyncio
import csv
import io
import os
import tracemalloc
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from gpuyard.client.files.remote import LocalSession
from gpuyard.gateway.classes.bundles import writing
from gpuyard.gateway.classes.collecting import collect
from gpuyard.gateway.classes.handing import hand_out
from gpuyard.gateway.classes.messages import Collect, CollectionDownload, HandOut, Part, StoredHandout
from gpuyard.gateway.classes.zipping import zip_of

FOLDER = "classes/dl"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "home" / FOLDER).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "home" / FOLDER)
    return tmp_path / "home" / FOLDER


def stored(folder, number, files):
    async def one(text):
        yield text.encode()

    async def store():
        async with writing(bundle) as writer:
            for path, text in files.items():
                await writer.add(path.encode(), one(text), False, 0)

    bundle = str(folder.parents[2] / str(number))
    asyncio.run(store())
    return StoredHandout(bundle, f"hand-out {number}")


def give(owed, *earlier):
    return asyncio.run(hand_out(LocalSession(), HandOut(folder=None, earlier=earlier, owed=(owed,))))


def take(folder, **limits):
    bundle, due_at = str(folder.parents[2] / "taken"), datetime.now(UTC) + timedelta(minutes=1)
    order = Collect(folder=None, bundle=bundle, due_at=due_at, **{"most_files": 99, "most_bytes": 10**9} | limits)
    got = asyncio.run(collect(LocalSession(), order))
    return got, CollectionDownload(name="x", parts=(Part("s1", bundle),), report=(("name",), ("=1+1",)), about_bytes=0)


def unzipped(download):
    archive = zipfile.ZipFile(io.BytesIO(b"".join(zip_of(download))))
    return {name: archive.read(name).decode("utf-8-sig") for name in archive.namelist()}


def texts(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_new_version_replaces_only_what_is_untouched_and_goes_beside_the_rest(folder):
    first = stored(folder, 1, {"lab.ipynb": "v1", "data/x.csv": "v1", "notes.md": "v1", "same.py": "v1"})
    assert give(first) == []
    for name in ("lab.ipynb", "same.py"):
        (folder / name).write_text("me")  # of the same size
    (folder / "extra").write_text("mine")
    (folder / "link.py").symlink_to("notes.md")
    second = stored(
        folder, 2, dict.fromkeys(["lab.ipynb", "data/x.csv", "extra/a", "link.py"], "v2") | {"same.py": "v1"}
    )
    for _ in range(2):  # as after a cut
        assert give(second, first) == ["lab (hand-out 2).ipynb", "hand-out 2/extra/a", "link (hand-out 2).py"]
    assert texts(folder) == {
        **dict.fromkeys(["lab.ipynb", "same.py"], "me"),
        **dict.fromkeys(["lab (hand-out 2).ipynb", "data/x.csv", "hand-out 2/extra/a", "link (hand-out 2).py"], "v2"),
        **dict.fromkeys(["notes.md", "link.py"], "v1"),
        "extra": "mine",
    }


def test_links_and_odd_names_lead_nowhere_and_nothing_is_dropped_unsaid(folder):
    (folder.parents[1] / "diary").write_text("private")
    (folder / "out").symlink_to("../../diary")
    (folder / "up").symlink_to("../..")
    os.mkfifo(folder / "pipe")
    (folder / "d/.. ").mkdir(parents=True)
    for name in [
        "d/..\\x",
        "d/.. /y",
        "A.py",
        "a.py",
        "con.txt",
        "line\nbreak",
        "作业.py",
        os.fsdecode(b"caf\xe9"),
    ]:
        (folder / name).write_text("work")
    os.utime(folder / "a.py", (0, 0))
    os.utime(folder / "A.py", (2**33, 2**33))
    got, download = take(folder)
    files = unzipped(download)
    left_out = {row["path"] for row in csv.DictReader(io.StringIO(files.pop("left-out.csv")))}
    assert (left_out, got.left_out_count, got.late_count) == ({"out", "up", "pipe"}, 3, 1)
    assert files.pop("report.csv").split() == ["name", "'=1+1"]
    names = ["d/.._x", "d/.._/y", "A.py", "a (2).py", "_con.txt", "line_break", "作业.py", "caf\ufffd"]
    assert files == {f"s1/{name}": "work" for name in names}


def test_what_programs_hide_in_a_notebooks_home_is_not_collected(folder):
    for name in (".cache/model", ".netrc", "lab/.env", "lab/.ipynb_checkpoints/a.ipynb", "__pycache__/a.pyc"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("")
    assert [name for name in unzipped(take(folder)[1]) if name.startswith("s1/")] == ["s1/lab/.env"]


def test_the_limits_cut_what_is_large_or_deep_and_the_zip_needs_little_memory(folder):
    (folder / "venv").mkdir()
    for name, size_bytes in {"lab.ipynb": 10, "weights": 40 * 2**20, "huge": 2**30, "venv/deep": 1}.items():
        with (folder / name).open("wb") as file:
            file.truncate(size_bytes)
    got, download = take(folder, most_files=3, most_bytes=50 * 2**20)
    assert (got.file_count, got.size_bytes, got.left_out_count) == (2, 40 * 2**20 + 10, 2)
    tracemalloc.start()
    size_bytes, peak_bytes = sum(map(len, zip_of(download))), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size_bytes > 40 * 2**20 > 10 * peak_bytes

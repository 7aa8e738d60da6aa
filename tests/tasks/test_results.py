import hashlib
import io
import random
import shutil
import tarfile
from contextlib import nullcontext
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import select, update

from gpuyard.client import FileError, code_files, output_files
from gpuyard.client.output_marks import Source, require_no_namesake
from gpuyard.gateway.results.code import check
from gpuyard.hub.results import reading
from gpuyard.hub.results.output_routes import MAX_TABLE_BYTES, _table_of
from gpuyard.hub.results.storage import code_file
from gpuyard.hub.results.tables import Code, Result
from gpuyard.hub.store.base import now
from gpuyard.protocol.results import MAX_CODE_BYTES, Left
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.shared.capped_log import CappedLog
from tests.hub.harness import ok, refused
from tests.lab import run, wait_until
from tests.tasks.ignored import write_with_ignored_files
from tests.tasks.story import begin, once, submit


def text_of(log):
    return b"".join(data for _, data in log.pieces(0))


def tar_of(*members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, kind in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "" if kind in (tarfile.REGTYPE, tarfile.DIRTYPE) else "elsewhere"
            archive.addfile(member)
    return file.getvalue()


def test_a_capped_log_keeps_whole_lines_of_both_ends_however_its_pieces_are_cut_or_repeated(tmp_path):
    chance, log = random.Random(1), CappedLog(tmp_path)
    lines = [f"{n} {'é' * chance.randrange(40)}".encode() for n in range(5000)]
    whole, done = b"\n".join(lines) + b"\n", 0
    while done < len(whole):
        start, done = max(0, done - chance.randrange(100)), done + chance.randrange(1, 3000)
        log.append(start, whole[start:done], 50_000)
    kept = text_of(log).splitlines()
    assert 40_000 < log.kept_bytes() <= 50_000
    assert (log.end(), kept[:200], kept[-500:]) == (len(whole), lines[:200], lines[-500:])
    assert set(kept) <= set(lines)
    assert reading.tail(log, 2, log.end()).splitlines() == lines[-2:]
    assert [number for number, _ in reading.search(log, "4999 ")] == [len(kept)]


def test_a_log_with_no_line_end_is_capped_too(tmp_path):
    log = CappedLog(tmp_path)
    for offset in range(0, 10**6, 1000):
        log.append(offset, b"x" * 1000, 100_000)
    assert (log.end(), 80_000 < log.kept_bytes() <= 100_000) == (10**6, True)


def test_a_run_that_left_nothing_is_removed_at_once_with_no_gateway(hub):
    server, task = hub.server(), submit(hub.admin)
    order = begin(hub, server, task)
    assert hub.admin.get(f"/tasks/{task['id']}/logs").headers["X-Log-Complete"] == "false"
    server.tell(order, "exited", exit_code=0, left=Left())
    server.order({"id": order.workload_id}, "removed")
    log = hub.admin.get(f"/tasks/{task['id']}/logs")
    assert (log.text, log.headers["X-Log-Complete"]) == ("", "true")
    assert ok(hub.admin.get(f"/tasks/{task['id']}/outputs"))["state"] == "kept"
    assert not (hub.data / "gateway").exists()
    refused(hub.admin.get(f"/tasks/{task['id']}/logs?attempt=2"), 404, "no-such-attempt")
    refused(hub.admin.get(f"/tasks/{task['id']}/logs?after=x"), 422, "bad-cursor")


def test_a_log_outlives_its_server_until_its_days_are_up_and_a_follower_goes_on_to_the_next_attempt(hub):
    server, task = hub.server(), submit(hub.admin, retries=1)
    folder, path = hub.data / "results" / begin(hub, server, task).workload_id, f"/tasks/{task['id']}/logs"
    CappedLog(folder / "log").append(0, b"epoch 1\n", 10**6)
    server.close()
    hub.await_status(server, "offline")
    log = hub.admin.get(path)
    assert (log.text, log.headers["X-Log-Problem"]) == ("epoch 1\n", "gpu-01%20is%20offline.")
    ok(hub.admin.delete(f"/servers/{server.id}"))
    once(hub, task, "queued", attempt=2)
    log = hub.admin.get(path, params={"after": "1.6"})
    assert (log.text, log.headers["X-Log-Cursor"], log.headers["X-Log-Complete"]) == ("1\n", "2.0", "false")
    assert "lost" in log.headers["X-Log-Problem"]
    assert "its server was deleted" in ok(hub.admin.get(f"/tasks/{task['id']}/outputs"))["problem"]

    hub.write(lambda db: db.execute(update(Result).values(created_at=now() - timedelta(days=8))))
    ok(hub.admin.patch("/settings/task-files", json={"log_days": 7}))
    wait_until(lambda: not folder.exists())
    assert hub.admin.get(path).headers["X-Log-Expired"] == "true"


def test_code_is_kept_while_a_task_or_a_schedule_names_it_and_counts_against_its_owner(hub):
    hub.server()
    owner_id = ok(hub.admin.get("/users"))["items"][0]["id"]
    queued, scheduled, unused = ids = [hashlib.sha256(bytes(n)).hexdigest() for n in range(3)]
    for id_ in ids:
        (file := code_file(hub.inside, owner_id, id_)).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    hub.write(lambda db: db.add_all(Code(owner_id=owner_id, id=id_, size_bytes=10**8) for id_ in ids))
    assert submit(hub.admin, code_id=queued)["code_id"] == queued
    submit(hub.admin, "/schedules", code_id=scheduled, cron="@daily")
    assert ok(hub.admin.post("/code", json={"id": unused, "size_bytes": 10**8}))["upload_url"] is None
    hub.write(lambda db: db.execute(update(Code).values(used_at=now() - timedelta(days=31))))
    ok(hub.admin.patch("/settings/task-files", json={"gb_per_user": 0.25}))
    wait_until(lambda: not file.exists())
    assert hub.write(lambda db: set(db.scalars(select(Code.id)))) == {queued, scheduled}
    refused(hub.admin.post("/code", json={"id": unused, "size_bytes": 10**8}), 409, "storage-full")


@pytest.mark.parametrize("top", [".", "src"])
def test_a_folder_is_packed_as_git_sees_it_but_for_its_outputs(tmp_path, top):
    write_with_ignored_files(tmp_path)

    def packed():
        return {info.name for _, info in code_files.members_of(tmp_path / top) if not info.isdir()}

    run("git", "init", tmp_path)
    by_git = set(run("git", "ls-files", "--others", "--exclude-per-directory=.gitignore", cwd=tmp_path / top).split())
    (tmp_path / top / "outputs").mkdir()
    (tmp_path / top / "outputs/of-a-trial").touch()  # or the task's own outputs could not take its place
    assert packed() == by_git
    shutil.rmtree(tmp_path / ".git")
    assert (packed() == by_git) == (top == ".")


def test_a_folder_that_is_too_large_is_refused_with_its_largest_files(tmp_path):
    with (tmp_path / "model.pt").open("wb") as file:
        file.truncate(MAX_CODE_BYTES + 10**6)
    with pytest.raises(FileError, match=r"largest files are model.pt \(501 MB\)"):
        code_files.members_of(tmp_path)


@pytest.mark.parametrize(
    "members",
    [
        [("../x", tarfile.REGTYPE)],
        [("/x", tarfile.REGTYPE)],
        [("a", tarfile.SYMTYPE), ("a/x", tarfile.REGTYPE)],
        [("a", tarfile.DIRTYPE), ("a", tarfile.SYMTYPE)],
        [("a", tarfile.LNKTYPE)],
        [("a", tarfile.CHRTYPE)],
    ],
)
def test_code_that_could_be_unpacked_outside_its_folder_is_refused(tmp_path, members):
    (tmp_path / "code.tar").write_bytes(tar_of(*members))
    with pytest.raises(TunnelError, match="nothing was stored"):
        check(tmp_path / "code.tar")


def test_a_download_makes_no_link_and_writes_through_none(tmp_path):
    (target := tmp_path / "target").mkdir()
    (target / "out").symlink_to(tmp_path)
    assert list(output_files.unpack(io.BytesIO(tar_of(("link", tarfile.SYMTYPE))), target)) == []
    for name in ("out/x", "../x"):
        with pytest.raises(FileError):
            list(output_files.unpack(io.BytesIO(tar_of((name, tarfile.REGTYPE))), target))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["target"]


@pytest.mark.parametrize(
    ("files", "into", "is_refused"),
    [
        ({"s.csv": "the user's own"}, ".", True),
        ({".s.gpuyard": "old", "s-3/x": ""}, ".", True),
        ({".s.gpuyard": "old", "s-3.csv": "", "s-3-1/x": "", "notes": ""}, ".", False),
        ({".s.gpuyard": "new", "s-1/.s-1.gpuyard": "old"}, ".", True),
        ({"s-1/.s-1.gpuyard": "new", "s-1/x": ""}, ".", False),
        ({".s.gpuyard": "old", "s-1/x": ""}, "s-1", True),
        ({"s-1/.s-1.gpuyard": "old"}, "s-1", False),
        ({"s-1/.other.gpuyard": "old", "s-1/x": ""}, "s-1", False),
    ],
)
def test_outputs_are_not_mixed_with_those_of_a_namesake(tmp_path, files, into, is_refused):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    source = Source("s", "new", is_sweep=True) if into == "." else Source(into, "new")
    with pytest.raises(FileError, match="give another folder") if is_refused else nullcontext():
        require_no_namesake(source, tmp_path / into)


def test_a_folder_is_marked_only_with_outputs_and_the_refusal_names_the_mark(tmp_path, monkeypatch):
    def fetch(task_id, *names):
        body = io.BytesIO(tar_of(*((name, tarfile.REGTYPE) for name in names)))
        monkeypatch.setattr(output_files, "downloading", lambda *_: nullcontext(body))
        return output_files.fetch(None, "", Source("train", task_id), tmp_path, None, None)

    (tmp_path / "train.py").touch()
    assert fetch("first") == []
    fetch("second", "model.pt", ".train.gpuyard")
    assert fetch("second", "model.pt") == [tmp_path / "model.pt"]
    assert fetch("second") == []  # another attempt, which left nothing
    with pytest.raises(FileError, match=r"and delete \S+/\.train\.gpuyard"):
        fetch("third", "model.pt")


def test_a_sweeps_table_is_too_small_to_fill_the_hubs_memory():
    def table(value):
        return _table_of([SimpleNamespace(name="s-1", state="held", parameters={"lr": value})]).split()

    assert table("-1e-3") == ["task,state,lr", "s-1,queued,-1e-3"]
    assert table("1" * MAX_TABLE_BYTES) == ["task,state", "s-1,queued"]

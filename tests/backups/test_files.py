"""The backup file, and what a restore does to a folder."""

import asyncio
import errno
import json
import os
import re
import shutil
import sqlite3
import stat
import zipfile
from contextlib import closing

import pytest
from click.testing import CliRunner

from gpuyard.cli.main import main
from gpuyard.hub.address import Address
from gpuyard.hub.backups import archive, contents
from gpuyard.hub.errors import CannotStart
from gpuyard.hub.options import Options
from gpuyard.hub.state import open_hub
from gpuyard.hub.store import copying
from gpuyard.hub.store.folder import held_database
from tests.backups.story import back_up
from tests.hub.harness import RunningHub, ok
from tests.lab import need_root, run
from tests.lab.database import with_tables
from tests.tasks.command import drawn

pytestmark = pytest.mark.on_sqlite


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def refusal(*words):
    done = command(*words)
    assert (done.exit_code, len(done.stderr.splitlines())) == (1, 1), done.output
    return done.stderr


def everything(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def open_and_close(data):
    async def on_a_loop():
        with open_hub(Address(Options(data=data), 0)):
            pass

    asyncio.run(on_a_loop())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with closing(RunningHub(with_tables(tmp_path_factory.mktemp("made") / "hub", "sqlite"))) as hub:
        hub.user("member1")
        (hub.data / "results/run/log").mkdir(parents=True)
        (hub.data / "results/run/log/0").write_text("epoch 1\n" * 1000)
        file = back_up(hub)
    return hub.data, file


@pytest.fixture
def data(made, tmp_path):
    return shutil.copytree(made[0], tmp_path / "hub")


@pytest.fixture
def small_disk(tmp_path):
    need_root("to mount a small file system")
    (folder := tmp_path / "small").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder)
    yield folder
    run("umount", folder)


def test_a_backup_of_a_running_hub_is_private_and_restores_into_an_empty_folder(hub, tmp_path):
    ok(hub.admin.post("/alert-channels", json={"name": "ops", "url": f"json://127.0.0.1:{hub.port}"}))
    (hub.data / "code").mkdir()
    (hub.data / "code/link").symlink_to(hub.data / "secret.key")
    file, new = tmp_path / "backup.zip", tmp_path / "new"
    assert re.search(r"Backing up .* 0%(?s:.*)Backing up .*100%", drawn(f"backup --data {hub.data} {file}"))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "is running" in refusal("restore", "--data", hub.data, file)
    for _ in range(2):  # the first one's database is no later one
        assert "--revoke-tokens" in command("restore", "--data", new, file).stdout
    assert re.search(r"(?s)Checking the backup .* 0%.*Restoring .*100%", drawn(f"restore --data {tmp_path}/b {file}"))
    assert re.search(r"Writing .* [1-9][\d.]*/\? (bytes|kB)", drawn(f"log --export {tmp_path}/log.csv", hub))
    assert (new / "secret.key").read_bytes() == (hub.data / "secret.key").read_bytes()
    assert [path for path in new.rglob("*") if path.stat().st_mode & 0o077 and path.suffix != ".lock"] == []
    assert not (new / "code/link").exists()
    with closing(RunningHub(new)) as restored:
        assert [each["name"] for each in ok(restored.admin.get("/alert-channels"))["items"]] == ["ops"]


def rewritten(file, copy, changes):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy, "w") as new:
        for name in dict.fromkeys([*old.namelist(), *changes]):
            content = old.read(name) if name in old.namelist() else b""
            new.writestr(name, changes[name](content) if name in changes else content)


def relabelled(**fields):
    return lambda file, copy: rewritten(file, copy, {archive.LABEL: lambda old: json.dumps(json.loads(old) | fields)})


def with_a_stray_path(file, copy):
    name, empty = "results/../../outside", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    rewritten(file, copy, {name: bytes, archive.CHECKSUMS: lambda old: json.dumps(json.loads(old) | {name: empty})})


SPOILT = {
    "cut": (lambda file, copy: copy.write_bytes(file.read_bytes()[:-30]), "cut short or damaged"),
    "flipped": (lambda file, copy: copy.write_bytes(file.read_bytes().replace(b"epoch 1", b"epoch 2", 1)), "damaged"),
    "edited": (lambda file, copy: rewritten(file, copy, {"secret.key": bytes.lower}), "damaged"),
    "stray": (with_a_stray_path, "damaged"),
    "another zip": (lambda file, copy: zipfile.ZipFile(copy, "w").close(), "not a gpuyard backup"),
    "empty": (lambda file, copy: copy.touch(), "not a gpuyard backup"),
    "missing": (lambda file, copy: None, "No such file"),
    "format": (relabelled(format=2, made_at=None), "format of a newer gpuyard"),
    "version": (relabelled(version="99.0"), "newer gpuyard, 99.0"),
    "revision": (relabelled(revision="9999"), "newer gpuyard"),
}


@pytest.mark.parametrize("how", SPOILT)
def test_a_bad_file_is_refused_before_anything_is_touched(made, data, tmp_path, how):
    spoil, cause = SPOILT[how]
    spoil(made[1], bad := tmp_path / "bad.zip")
    before = everything(tmp_path)
    for folder in (data, tmp_path / "new"):
        assert cause in refusal("restore", "--data", folder, bad)
    assert everything(tmp_path) == before


def test_a_restore_keeps_what_it_replaces_and_what_is_not_the_hubs(made, data):
    (data / "results/run/log/0").write_text("newer")
    (data / "agent").mkdir()
    (data / "agent/home").write_text("thesis")
    database = (data / "gpuyard.db").read_bytes()
    assert command("restore", "--data", data, made[1]).exit_code == 0
    (aside,) = (data / "replaced").iterdir()
    assert ((aside / "results/run/log/0").read_text(), (aside / "gpuyard.db").read_bytes()) == ("newer", database)
    assert (data / "results/run/log/0").read_text().startswith("epoch 1")
    assert (data / "agent/home").read_text() == "thesis"


def test_a_mistyped_path_costs_nobody_a_file(made, data, tmp_path):
    (tmp_path / "project/code").mkdir(parents=True)
    before = everything(tmp_path)
    assert "neither empty nor a hub's" in refusal("restore", "--data", tmp_path / "project", made[1])
    assert "does not exist" in refusal("backup", "--data", tmp_path / "project", tmp_path / "backup.zip")
    assert "is not a backup" in refusal("backup", "--data", data, data / "gpuyard.db")
    assert "is a folder; name a file" in refusal("backup", "--data", data, tmp_path / "project")
    assert "among what is backed up" in refusal("backup", "--data", data, data / "results/backup.zip")
    assert everything(tmp_path) == before


def test_a_backup_replaces_another_only_with_the_flag_and_never_what_is_none(made, data, tmp_path):
    file = shutil.copy(made[1], tmp_path / "good.zip")
    assert "add --overwrite" in refusal("backup", "--data", data, file)
    assert file.read_bytes() == made[1].read_bytes()
    assert command("backup", "--data", data, "--overwrite", file).exit_code == 0
    assert file.read_bytes() != made[1].read_bytes()
    assert "is not a backup" in refusal("backup", "--data", data, "--overwrite", data / "secret.key")


def test_a_restore_warns_only_of_another_hub_that_has_servers_and_its_advice_brings_that_back(made, hub, tmp_path):
    hub.stop()
    fresh = shutil.copytree(hub.data, tmp_path / "fresh")
    assert "Warning" not in command("restore", "--data", fresh, made[1]).stdout
    hub.start()
    server = hub.puppet()
    hub.stop()
    said = command("restore", "--data", hub.data, made[1]).stdout
    (aside,) = (hub.data / "replaced").iterdir()
    assert "ANOTHER HUB, with other keys and 1 server," in said
    assert f"gpuyard backup --data {aside} FILE" in said
    assert command("backup", "--data", aside, tmp_path / "undo.zip").exit_code == 0
    assert command("restore", "--data", hub.data, tmp_path / "undo.zip").exit_code == 0
    hub.start()
    assert hub.row(server)["name"] == "gpu-01"


def test_a_restore_names_the_accounts_and_the_schedule_that_it_drops(made, data):
    with closing(sqlite3.connect(data / "gpuyard.db")) as db, db:
        db.execute("UPDATE users SET username = 'newcomer' WHERE username = 'member1'")
        db.execute("""INSERT INTO settings (section, "values") VALUES ('backups', '{"every_hours": 24}')""")
    first, again = (command("restore", "--data", data, made[1]).stdout for _ in range(2))
    for line in ("are dropped: newcomer.", "no longer scheduled"):
        assert (line in first, line in again) == (True, False)


def test_a_database_elsewhere_is_backed_up_and_put_back_there(data, tmp_path):
    url = f"sqlite:///{(data / 'gpuyard.db').rename(tmp_path / 'ledger.db')}"
    assert command("backup", "--data", data, "--database", url, tmp_path / "backup.zip").exit_code == 0
    (tmp_path / "ledger.db").write_text("damaged")
    assert "cannot be copied" in refusal("backup", "--data", data, "--database", url, tmp_path / "next.zip")
    assert command("restore", "--data", data, "--database", url, tmp_path / "backup.zip").exit_code == 0
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as db:
        assert db.execute("SELECT count(*) FROM users").fetchone() == (2,)
    assert [path.read_text() for path in data.glob("replaced/*/ledger.db")] == ["damaged"]


def test_on_a_full_disk_the_last_backup_and_the_folder_stay_as_they_were(made, data, small_disk):
    shutil.copy(made[1], last := small_disk / "backup.zip")
    assert "too full" in refusal("backup", "--data", data, "--overwrite", last)
    assert "too full" in refusal("restore", "--data", small_disk / "hub", last)
    assert (list(small_disk.iterdir()), last.read_bytes()) == ([last], made[1].read_bytes())


@pytest.fixture
def mounted(data, small_disk):
    run("mount", "--bind", small_disk, data / "results")
    (small_disk / "newer").write_text("epoch 2")
    yield data / "results"
    run("umount", data / "results")


def test_a_folder_on_a_disk_of_its_own_is_restored_there_and_keeps_what_it_had(made, data, mounted, tmp_path):
    said = command("restore", "--data", data, made[1]).stdout
    assert sorted(path.name for path in mounted.iterdir()) == [".replaced", "run"]
    assert (mounted / "run/log/0").read_text().startswith("epoch 1")
    (aside,) = (data / "replaced").iterdir()
    assert (aside / "results/newer").read_text() == "epoch 2"
    assert str(mounted / ".replaced" / aside.name) in said
    assert command("backup", "--data", data, tmp_path / "next.zip").exit_code == 0
    with archive.checked(tmp_path / "next.zip") as reader:
        assert [name for name in reader.names if "results" in name] == ["results/run/log/0"]


def test_a_restore_that_fails_halfway_puts_everything_back(made, data, mounted, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(copying, "put_in", fail)  # the last step
    before = {path: content for path, content in everything(data).items() if content}
    assert "Nothing was restored" in refusal("restore", "--data", data, made[1])
    assert {path: content for path, content in everything(data).items() if content} == before
    assert not (data / contents.UNFINISHED).exists()


def test_no_hub_starts_on_a_restore_that_was_killed_until_it_is_run_again(made, data):
    (data / contents.UNFINISHED).touch()
    (data / "gpuyard.db").unlink()
    with pytest.raises(CannotStart, match="run `gpuyard restore` again"):
        open_and_close(data)
    assert command("restore", "--data", data, made[1]).exit_code == 0
    open_and_close(data)


def test_root_leaves_every_file_to_the_account_that_owns_the_folder(made, tmp_path):
    need_root("to give files away")
    (data := tmp_path / "service").mkdir()
    os.chown(data, 12345, 12345)
    for _ in range(2):
        assert command("restore", "--data", data, made[1]).exit_code == 0
    assert command("backup", "--data", data, tmp_path / "backup.zip").exit_code == 0
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in data.rglob("*")} == {(12345, 12345)}


def test_a_hub_with_no_lock_file_of_its_own_is_still_noticed_by_its_database(made, data, tmp_path):
    url = f"sqlite:///{data / 'gpuyard.db'}"
    with held_database(data, None):
        assert "is running" in refusal("restore", "--data", tmp_path / "new", "--database", url, made[1])

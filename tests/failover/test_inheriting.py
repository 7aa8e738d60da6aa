"""What a hub needs from the one before it: keys, users' files, and a version that can read the data."""

import json
import os
import shutil
import zipfile
from unittest import mock

import pytest
from cryptography.fernet import Fernet, InvalidToken

from gpuyard import __version__
from gpuyard.hub.backups import archive
from gpuyard.hub.hubs.duties import Standbys
from gpuyard.hub.results.tables import Result
from gpuyard.hub.store import lock, places
from gpuyard.hub.store.keys import Letterbox
from gpuyard.hub.store.roll import Place
from gpuyard.shared.capped_log import CappedLog
from tests.backups.test_files import command, refusal
from tests.hub.harness import RunningHub, ok, refused
from tests.lab import wait_until
from tests.lab.database import new_postgres, with_tables
from tests.lab.postgres import DATABASE_PASSWORD
from tests.postgres.test_opening import ask
from tests.tasks.story import finish, once, submit


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(lock, "BEAT_S", 0.1)
    monkeypatch.setattr("gpuyard.hub.hubs.duties.INTERVAL_S", 0.1)


@pytest.fixture
def hub(cleanup, tmp_path):
    cleanup.callback((hub := RunningHub(with_tables(tmp_path / "one", "postgresql"))).close)
    hub.database = (hub.data / "database.url").read_text().strip()
    return hub


def init(data, database, *flags):
    return "hub", "--init-only", "--data", data, "--database", database, *flags


def written_by(hub, version):
    facts = json.loads(ask(hub.database, "SELECT facts FROM hubs_legacy")[0][0]) | {"version": version}
    ask(hub.database, f"UPDATE hubs_legacy SET facts = '{json.dumps(facts)}'")


def notices(hub):
    return [notice["detail"] for notice in ok(hub.admin.get("/notices"))["items"]]


def with_log_and_outputs(hub):
    task = submit(hub.admin, name="train")
    finish(hub, hub.server(), task)
    run_id = once(hub, task, "succeeded")["runs"][0]["id"]
    folder = hub.inside.files / "results" / run_id
    CappedLog(folder / "log").append(0, b"loss 0.1\n", 10**6)
    owner_id = ok(hub.admin.get("/me"))["user"]["id"]
    kept = {"log": "kept", "log_bytes": 9, "outputs": "kept", "output_bytes": 5}
    hub.write(lambda db: db.merge(Result(run_id=run_id, task_id=task["id"], owner_id=owner_id, **kept)))
    return f"/tasks/{task['id']}"


def test_a_letter_opens_for_its_own_box_alone():
    box = Letterbox()
    letter = Letterbox().seal_for(box.public_key, b"secret")
    assert box.open(letter) == b"secret"
    with pytest.raises(InvalidToken):
        Letterbox().open(letter)


def test_a_standby_that_falls_silent_is_an_alert_but_no_hub_that_stopped_or_was_alone(quick_alerts, hub, tmp_path):
    def troubles_once(change):
        ask(hub.database, f"UPDATE hubs_known SET {change} WHERE id <> '{hub.inside.candidate.id}'")
        for _ in range(2):  # the second roll was called after the change
            wait_until(lambda last=standbys._others: standbys._others is not last)
        return standbys.trouble

    def alerts():
        return [each["kind"] for each in ok(hub.admin.get("/alerts?state=open"))["items"]]

    standbys, silent = hub.inside.service(Standbys), "seen_at = now() - interval '1 minute'"
    wait_until(lambda: standbys.are_known)
    assert not json.loads(ask(hub.database, "SELECT about FROM hubs_known")[0][0])["is_paired"]
    command(*init(tmp_path / "two", hub.database))
    assert troubles_once(silent) is None
    assert "none would take over" in troubles_once("""about = about::jsonb || '{"has_stopped": false}'""").cause
    wait_until(lambda: alerts() == ["standby"])
    assert troubles_once("seen_at = now() + interval '1 hour'") is None
    wait_until(lambda: alerts() == [])
    assert troubles_once(silent + """, about = about::jsonb || '{"is_paired": false}'""") is None


def test_a_wrong_key_is_refused_and_a_missing_one_is_never_made_up(hub, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "secret.key").write_bytes(wrong := Fernet.generate_key())
    said = refusal(*init(other, hub.database))
    assert (f"{other}/secret.key is not the key of postgresql://" in said, DATABASE_PASSWORD in said) == (True, False)
    assert (other / "secret.key").read_bytes() == wrong
    hub.stop()
    assert "has no secret.key" in refusal(*init(tmp_path / "empty", hub.database))
    assert not (tmp_path / "empty/secret.key").exists()
    hub.start()


def test_secret_key_alone_opens_the_other_keys_and_the_last_hub_s_own_folder_is_believed(hub, tmp_path):
    hub.stop()
    assert command(*init(hub.data, hub.database, "--host", "0.0.0.0")).exit_code == 0
    before = (hub.data / "tls/ca.pem").read_text()
    shutil.rmtree(hub.data / "tls")
    assert command(*init(hub.data, hub.database, "--host", "0.0.0.0")).exit_code == 0
    (two := tmp_path / "two").mkdir()
    shutil.copy(hub.data / "secret.key", two)
    assert command(*init(two, hub.database, "--host", "0.0.0.0")).exit_code == 0
    assert (two / "tls/ca.pem").read_text() == (hub.data / "tls/ca.pem").read_text() != before
    hub.start()


def test_a_restore_and_a_move_put_their_key_on_record(hub, tmp_path):
    (on_sqlite := RunningHub(with_tables(tmp_path / "small", "sqlite"))).close()
    assert command("backup", "--data", on_sqlite.data, tmp_path / "backup.zip").exit_code == 0
    moved = new_postgres(empty=True)
    assert command("move-database", "--data", on_sqlite.data, "--database", moved).exit_code == 0
    assert "has no secret.key" in refusal(*init(tmp_path / "empty", moved))
    hub.stop()
    shutil.copytree(hub.data, tmp_path / "standby")
    assert command("restore", "--data", hub.data, tmp_path / "backup.zip").exit_code == 0
    assert "is not the key of" in refusal(*init(tmp_path / "standby", hub.database))
    hub.start()


def test_a_pair_s_upgrade_is_backed_up_once_and_holds_up_no_later_takeover(hub, tmp_path):
    two = tmp_path / "two"
    assert "will be its standby" in command(*init(two, hub.database)).output
    hub.stop()
    written_by(hub, "0.0.1")
    (hub.data / "version").write_text("0.0.1\n")
    assert command(*init(two, hub.database)).exit_code == 0
    (backup,) = two.glob("backups/before-upgrade-from-0.0.1-*")
    with archive.checked(backup) as reader:
        assert reader.label.version == "0.0.1"  # or that version would refuse it as the way back
    hub.start()
    assert ((hub.data / "version").read_text().strip(), list(hub.data.glob("backups/*"))) == (__version__, [])


def test_a_backup_from_the_standby_s_folder_has_the_users_files(hub, tmp_path):
    with_log_and_outputs(hub)
    assert "will be its standby" in command(*init(tmp_path / "two", hub.database)).output
    assert command("backup", "--data", tmp_path / "two", backup := tmp_path / "backup.zip").exit_code == 0
    assert any(name.startswith("results/") for name in zipfile.ZipFile(backup).namelist())


def test_an_older_hub_says_so_and_never_takes_the_lock(hub, tmp_path):
    assert "will be its standby" in command(*init(tmp_path / "two", hub.database)).output
    written_by(hub, "999.0.0")
    command(*init(tmp_path / "two", hub.database))
    assert "older than gpuyard 999.0.0" in ok(hub.admin.get("/hubs"))["items"][1]["problem"]
    hub.stop()
    assert "older than gpuyard 999.0.0" in refusal(*init(tmp_path / "two", hub.database))
    assert ask(hub.database, "SELECT term FROM hubs_term") == [(1,)]
    written_by(hub, None)
    hub.start()


def test_a_hub_that_cannot_see_the_users_files_serves_and_says_what_is_missing(hub, tmp_path, caplog):
    task, first = with_log_and_outputs(hub), hub.data
    assert "will be its standby" in command(*init(tmp_path / "two", hub.database)).output
    hub.stop()
    first.rename(tmp_path / "unmounted")
    hub.data = tmp_path / "two"
    hub.start(database=hub.database)
    problem = ok(hub.admin.get("/hubs"))["items"][0]["problem"]
    assert f"cannot see or write the users' files in {first}" in problem
    assert problem in caplog.text
    assert problem in notices(hub)
    for answer in (hub.admin.get(f"{task}/logs"), hub.admin.post(f"{task}/outputs/download")):
        assert "cannot see the users' files" in refused(answer, 424, "files-missing")
    assert "cannot see the users' files" in ok(hub.admin.get(f"{task}/outputs"))["problem"]

    hub.stop()
    (tmp_path / "unmounted").rename(first)
    hub.start()
    assert hub.admin.get(f"{task}/logs").text == "loss 0.1\n"
    wait_until(lambda: problem not in notices(hub))


@pytest.mark.on_both_databases
def test_files_elsewhere_are_not_left_behind_and_are_remembered_backed_up_and_restored(cleanup, tmp_path):
    cleanup.callback((hub := RunningHub(tmp_path / "hub")).close)
    task, files = with_log_and_outputs(hub), tmp_path / "files"
    hub.stop()
    assert "move results" in refusal("hub", "--init-only", "--data", hub.data, "--files", files)
    files.mkdir()
    (hub.data / "results").rename(files / "results")
    assert command("hub", "--init-only", "--data", hub.data, "--files", files).exit_code == 0
    assert command("backup", "--data", hub.data, backup := tmp_path / "backup.zip").exit_code == 0
    assert any(name.startswith("results/") for name in zipfile.ZipFile(backup).namelist())
    files.rename(tmp_path / "unmounted")
    assert "mount that folder" in refusal("backup", "--data", hub.data, tmp_path / "without.zip")
    (tmp_path / "unmounted").rename(files)
    shutil.rmtree(files / "results")
    assert command("restore", "--data", hub.data, backup).exit_code == 0
    hub.start()
    assert (hub.inside.files, hub.admin.get(f"{task}/logs").text) == (files, "loss 0.1\n")
    assert ok(hub.admin.get("/hubs"))["items"][0]["problem"] is None


def test_a_folder_that_hangs_counts_as_unseen_until_it_answers(tmp_path, monkeypatch):
    os.mkfifo(marker := tmp_path / places.ID_FILE)
    recorded, data = Place("its-id", str(tmp_path)), tmp_path / "data"
    with monkeypatch.context() as patch:
        patch.setattr(places, "LOOK_S", 0.05)
        assert places.settle(data, tmp_path, recorded) == (places.Found(data, mock.ANY), recorded)
    with marker.open("w"):
        marker.unlink()
        marker.write_text("its-id")
    wait_until(lambda: places.find(data, None, recorded) == places.Found(tmp_path))


def test_a_late_write_of_a_deposed_hub_repeats_no_line(tmp_path, monkeypatch):
    active, deposed = CappedLog(tmp_path), CappedLog(tmp_path)
    active.append(0, b"one\n", 10**6)
    monkeypatch.setattr(deposed, "segments", deposed.segments().copy)  # as it saw them before it froze
    active.append(4, b"two\nthree\n", 10**6)
    deposed.append(4, b"two\n", 10**6)
    assert b"".join(data for _, data in active.pieces(0)) == b"one\ntwo\nthree\n"

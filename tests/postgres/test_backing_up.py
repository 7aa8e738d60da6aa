"""One format of backup, whichever database it comes from or goes to."""

import shutil
import sqlite3
import zipfile
from contextlib import closing

from gpuyard.hub.history.archive import MINUTES, Archive
from gpuyard.hub.store.copying import revision_of
from tests.backups.test_files import command, open_and_close, refusal
from tests.backups.test_upgrades import NEXT, TODAY, old  # noqa: F401
from tests.hub.harness import RunningHub, ok
from tests.lab import wait_until
from tests.lab.database import new_postgres, with_tables
from tests.postgres.test_opening import ask


def content(backup, folder):
    """Every row of its databases."""
    found = {}
    with zipfile.ZipFile(backup) as zipped:
        for name in ("gpuyard.db", "history.db", "usage.db"):
            with closing(sqlite3.connect(zipped.extract(name, folder / f"{backup.name}.d"))) as db:
                found[name] = sorted(line for line in db.iterdump() if line.startswith("INSERT"))
    return found


def done(*words):
    result = command(*words)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_running_hubs_backup_goes_to_sqlite_and_back_and_the_other_hub_takes_the_restore_up(tmp_path, cleanup):
    hub = RunningHub(with_tables(tmp_path / "hub", "postgresql"))
    with closing(hub):
        hub.running(hub.server())
        Archive(hub.data, hub.inside.store.engine).add(60, {"gone": bytes(range(28))})
        ok(hub.admin.post("/backups"))
        file = (
            hub.data / "backups" / wait_until(lambda: ok(hub.admin.get("/backups/status"))["last_file"], timeout_s=90)
        )
        url, gone = (hub.data / "database.url").read_text().strip(), hub.user("later")
        assert "is running" in refusal("restore", "--data", hub.data, file)
        assert "is running" in refusal("restore", "--data", tmp_path / "elsewhere", "--database", url, file)

    done("restore", "--data", tmp_path / "small", file)
    assert Archive(tmp_path / "small").read(MINUTES, "gone", range(120)) == {60: bytes(range(28))}
    done("backup", "--data", tmp_path / "small", tmp_path / "of-sqlite.zip")
    assert "are dropped: later" in done("restore", "--data", hub.data, tmp_path / "of-sqlite.zip")
    done("backup", "--data", hub.data, tmp_path / "again.zip")
    assert content(tmp_path / "again.zip", tmp_path) == content(file, tmp_path)
    (replaced,) = (hub.data / "replaced").iterdir()
    with closing(sqlite3.connect(replaced / "gpuyard.db")) as db:
        assert sorted(db.execute("SELECT username FROM users")) == [("admin",), ("later",)]

    other = tmp_path / "standby"
    other.mkdir()
    for name in ("secret.key", "database.url"):
        shutil.copy(hub.data / name, other)
    hub = cleanup.enter_context(closing(RunningHub(other)))
    assert ok(hub.admin.get("/restore"))["awaited_servers"] == ["gpu-01"]
    assert hub.client(gone.headers["Authorization"].split()[1]).get("/me").status_code == 401
    assert ask(url, "SELECT * FROM restore_note") == []


def test_old_data_is_backed_up_and_then_migrated_and_that_backup_is_the_way_back(old, tmp_path):  # noqa: F811
    data = shutil.copytree(old, tmp_path / "moved", ignore=lambda *_: ["history.db", "usage.db"])
    (data / "secret.key").write_text("A" * 43 + "=")
    done("move-database", "--data", data, "--database", url := new_postgres(empty=True))
    open_and_close(data)
    assert ask(url, "TABLE alembic_version") == [(NEXT,)]
    assert ask(url, "SELECT role FROM users JOIN tokens ON users.id = user_id") == [("viewer",)]
    (file,) = (data / "backups").iterdir()

    # A later version has migrated it further.
    ask(url, "UPDATE alembic_version SET version_num = '9999'; ALTER TABLE gpus ADD colour text")
    assert "newer gpuyard" in refusal("hub", "--init-only", "--data", data)
    assert "newer gpuyard" in refusal("backup", "--data", data, tmp_path / "newer.zip")
    done("restore", "--data", data, file)
    assert ask(url, "TABLE alembic_version") == [(TODAY,)]
    assert [revision_of(kept) for kept in data.glob("replaced/*/*.db")] == ["9999"]


def test_a_restore_that_fails_changes_neither_the_database_nor_the_folder(tmp_path):
    data = with_tables(tmp_path / "hub", "postgresql")
    url = (data / "database.url").read_text().strip()
    done("hub", "--init-only", "--data", data)
    assert "lacks the hub's secret.key" in refusal("backup", "--data", tmp_path, "--database", url, tmp_path / "b.zip")
    done("backup", "--data", data, tmp_path / "b.zip")
    ask(url, "CREATE VIEW report AS SELECT * FROM users; UPDATE users SET full_name = 'Later'")
    (data / "version").write_text("0.0.1\n")
    assert "other objects depend on" in refusal("restore", "--data", data, tmp_path / "b.zip")
    assert (ask(url, "SELECT full_name FROM users"), (data / "version").read_text()) == ([("Later",)], "0.0.1\n")
    assert not (data / "restore-unfinished").exists()

"""A restore that loses its lock, or the answer to its commit."""

import sqlite3
from contextlib import closing

import pytest

from gpuyard.hub.backups import targets
from gpuyard.hub.store import lock
from gpuyard.hub.store.folder import database_url
from tests.backups.test_files import command, refusal
from tests.failover.wire import Wire
from tests.lab import wait_until
from tests.lab.database import new_postgres
from tests.postgres.test_opening import ask


@pytest.fixture
def url():
    return new_postgres()


@pytest.fixture
def restore(url, tmp_path):
    """The words of a restore, after whose backup the admin was renamed."""
    assert command("hub", "--init-only", "--data", tmp_path / "hub", "--database", url).exit_code == 0
    assert command("backup", "--data", tmp_path / "hub", tmp_path / "backup.zip").exit_code == 0
    ask(url, "UPDATE users SET full_name = 'Later'")
    return "restore", "--data", tmp_path / "hub", tmp_path / "backup.zip"


def test_it_replaces_nothing_under_a_hub_that_has_taken_over(url, restore, tmp_path, cleanup, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_S", 600)  # so it does not look, as if it were frozen
    monkeypatch.setattr(lock, "PROOF_S", 600)
    hub, put_in = cleanup.enter_context(closing(lock.Lock(database_url(tmp_path, url), "hub"))), targets.Tables.put_in

    def overtaken(tables):
        if pid := hub.look().pid:  # or the database has already freed the silent lock
            ask(url, f"SELECT pg_terminate_backend({pid})")
        wait_until(lambda: hub.take(hub.look()))
        put_in(tables)

    monkeypatch.setattr(targets.Tables, "put_in", overtaken)
    monkeypatch.setattr(lock, "PATIENCE_S", 0)
    said = refusal(*restore)
    assert (ask(url, "SELECT full_name FROM users"), said.count("Nothing was restored")) == ([("Later",)], 1)


def test_what_it_may_have_replaced_is_kept_and_no_hub_starts_until_it_is_run_again(url, restore, tmp_path, cleanup):
    wire = Wire(cleanup, url)
    wire.cut_at(b"COMMIT\0", b"DROP TABLE", delivers=True)
    assert "run the command again" in refusal(*restore, "--database", wire.url)
    (kept,) = tmp_path.glob("hub/replaced/*/gpuyard.db")
    with closing(sqlite3.connect(kept)) as db:
        assert db.execute("SELECT full_name FROM users").fetchall() == [("Later",)]
    assert "was cut short" in refusal("hub", "--init-only", "--data", tmp_path / "hub")

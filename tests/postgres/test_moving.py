"""`gpuyard move-database`, on the last release's stored folder."""

import re
import sqlite3
import time
from contextlib import closing

import pytest

from gpuyard.hub.backups import transfer
from gpuyard.hub.history.archive import MINUTES, Archive
from gpuyard.hub.store import remembered
from gpuyard.hub.store.folder import held_database
from gpuyard.hub.usage.book import Book
from gpuyard.hub.usage.tally import FIGURES, Account
from tests.backups.test_files import command, refusal
from tests.compatibility.stored import RELEASES, read, unpack
from tests.compatibility.test_stored_data import PAGES, lacking, read_everything
from tests.hub.harness import RunningHub, ok
from tests.lab.database import new_postgres
from tests.lab.postgres import DATABASE_PASSWORD
from tests.postgres.test_opening import ask, tables_of
from tests.tasks.command import drawn

RELEASE = RELEASES[-1]


@pytest.fixture
def data(tmp_path):
    """It dials none of the addresses that it has stored, and has what only SQLite can hold."""
    data = unpack(RELEASE, "hub", tmp_path / "hub")
    with closing(sqlite3.connect(data / "gpuyard.db")) as db:
        db.executescript("""
            DELETE FROM bmcs; DELETE FROM wake_on_lan; DELETE FROM alert_deliveries; DELETE FROM alert_channels;
            UPDATE pools SET deleted_at = created_at;
            UPDATE log SET detail = 'zanzibar' || char(0, 9, 10, 92) || 'N' WHERE id = 1;
            UPDATE sqlite_sequence SET seq = 5000000000 WHERE name = 'notices';
        """)
    Archive(data).add(60, {"gone": bytes(range(28))})
    Book(data).add(0, {"gone": {Account("A100"): [1e7] * len(FIGURES)}}, time.time())  # so it has no gap to count
    return data


def stored(data):
    return {file.name: file.read_bytes() for file in data.glob("*.db")}


def data_tables(url):
    return {name for name in tables_of(url) if not name.startswith("hubs_")}


def rows_by_table(data):
    counts = {}
    for file, prefix in (("gpuyard.db", ""), ("history.db", "history_"), ("usage.db", "usage_")):
        with closing(sqlite3.connect(data / file)) as db:
            for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                counts[prefix + name] = db.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0]
    del counts["sqlite_sequence"]
    return counts


def test_everything_arrives_the_files_stay_and_the_hub_goes_on_in_postgres(data, cleanup, capsys):
    url, counts, before, facts = new_postgres(empty=True), rows_by_table(data), stored(data), read(RELEASE, "facts")
    assert re.search(r"Copying the tables .*100%", drawn(f"move-database --data {data} --database '{url}'"))
    said = capsys.readouterr().out
    assert f"Moved {sum(counts.values()):,} rows in {len(counts)} tables" in said
    assert DATABASE_PASSWORD not in said
    assert dict(ask(url, " UNION ".join(f"SELECT '{name}', count(*) FROM {name}" for name in counts))) == counts
    assert ask(url, "SELECT nextval('notices_id_seq')") == [(5_000_000_001,)]
    assert "on PostgreSQL already" in refusal("move-database", "--data", data, "--database", url)
    assert "is on PostgreSQL" in refusal(
        "hub", "--init-only", "--data", data, f"--database=sqlite:///{data}/gpuyard.db"
    )

    hub = cleanup.enter_context(closing(RunningHub(data)))  # with no --database
    hub.inside.store.read_here(read_everything)
    assert lacking(hub, facts["names"]) == []
    assert [name for name in PAGES.split() if not hub.admin.get(f"/{name}").is_success] == []
    assert hub.admin.get(f"/tasks/{facts['task_id']}/logs").text == facts["task_log"]
    assert [each["detail"] for each in ok(hub.admin.get("/log?search=zanzibar"))["items"]] == ["zanzibar\ufffd\t\n\\N"]
    assert Archive(data, hub.inside.store.engine).read(MINUTES, "gone", range(120)) == {60: bytes(range(28))}
    ok(hub.admin.post("/tasks", json={"image": "busybox", "name": "later", "start_at": "2099-01-01T00:00Z"}))
    assert ask(url, "SELECT name FROM tasks ORDER BY number DESC LIMIT 1") == [("later",)]
    assert stored(data) == before


def test_a_running_hub_a_database_in_use_and_a_folder_of_no_hub_are_refused(data, tmp_path):
    empty, used = new_postgres(empty=True), new_postgres()
    with held_database(data, None):
        assert "is running" in refusal("move-database", "--data", data, "--database", empty)
    with held_database(tmp_path / "other", empty):
        assert "is running" in refusal("move-database", "--data", data, "--database", empty)
    assert "give an empty database" in refusal("move-database", "--data", data, "--database", used)
    assert "not a hub's database" in refusal("move-database", "--data", tmp_path, "--database", empty)
    assert (data_tables(empty), ask(used, "SELECT * FROM users"), remembered.recall(data)) == (set(), [], None)


def test_a_copy_that_differs_is_not_kept_and_a_move_that_is_cut_short_can_be_repeated(data, monkeypatch):
    url, copy_from = new_postgres(empty=True), transfer._Table.copy_from
    move = ("move-database", "--data", data, "--database", url)

    def spoiling(table, db, name):
        tally = copy_from(table, db, name)
        if table.name == "usage_days":  # among the last
            table._driver.execute("UPDATE usage_days SET energy = energy + 1")
        return tally

    with monkeypatch.context() as patch:
        patch.setattr(transfer._Table, "copy_from", spoiling)
        assert "usage_days differs" in refusal(*move)
    assert (data_tables(url), remembered.recall(data)) == (set(), None)

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(remembered, "remember", interrupted)
        assert command(*move).exit_code != 0
    assert data_tables(url)
    assert "checksum match" in command(*move).output
    assert remembered.recall(data) == url

"""Each release's data, opened by today's code."""

import sqlite3
import time
from contextlib import closing

import pytest
from sqlalchemy import select

from gpuyard import __version__
from gpuyard.hub.backups.restoring import restore
from gpuyard.hub.pools.rules import unseal
from gpuyard.hub.pools.tables import Pool
from gpuyard.hub.settings.routes import SECTIONS
from gpuyard.hub.store.base import Table
from gpuyard.hub.store.folder import database_url
from gpuyard.hub.store.store import Store
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.usage.book import Book
from tests.backups.accounting import is_accounted_for
from tests.backups.test_files import open_and_close
from tests.compatibility import breaks, surfaces
from tests.compatibility.stored import BLUEPRINTS, RELEASES, read, simulated, unpack
from tests.hub.harness import RunningHub, ok
from tests.lab import wait_until

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
LISTS = "containers tasks sweeps schedules users projects servers homes folders templates classes own-images registries"
PAGES = "log alerts bookings notices image-pulls power-operations queue overview usage history"


def row_counts(data):
    with closing(sqlite3.connect(data / "gpuyard.db")) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: db.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for (name,) in tables}


def names_listed(hub):
    pages = {name: ok(hub.admin.get(f"/{name}"))["items"] for name in LISTS.split()}
    keys = ("name", "username", "owner", "address")
    return {name: sorted(next(filter(None, map(each.get, keys))) for each in items) for name, items in pages.items()}


def read_everything(db):
    """Each stored document and setting passes through today's types."""
    for table in Table.metadata.tables.values():
        db.execute(select(table)).all()
    for section in SECTIONS:
        section.read(db)


def lacking(hub, names):
    """A lesson that falls due can add some."""
    return [name for kind, listed in names_listed(hub).items() for name in names[kind] if name not in listed]


def started(data, cleanup):
    """It dials none of the addresses that it has stored: their ports are someone else's by now."""
    with closing(sqlite3.connect(data / "gpuyard.db")) as db:
        db.executescript("DELETE FROM bmcs; DELETE FROM wake_on_lan; DELETE FROM alert_channels;")
        db.executescript("UPDATE pools SET deleted_at = created_at;")
    Book(data).add(0, {}, time.time())  # or it would count each hour since the release as offline, for up to a month
    return cleanup.enter_context(closing(RunningHub(data)))


def test_this_version_has_its_folder():
    assert __version__ in [release.name for release in RELEASES], "Run scripts/fixtures."


@each_release
def test_a_hub_and_an_agent_go_on_from_their_stored_folders(release, tmp_path, cleanup):
    data, server = unpack(release, "hub", tmp_path / "hub"), unpack(release, "server", tmp_path / "server")
    facts, before = read(release, "facts"), row_counts(data)
    assert [path.name for path in data.iterdir() if not is_accounted_for(path.name)] == []
    open_and_close(data)
    assert {name: count for name, count in row_counts(data).items() if count < before.get(name, 0)} == {}

    with closing(Store(database_url(data, None))) as store:
        store.read_here(read_everything)
        assert unseal(Vault(data), store.read_here(lambda db: db.scalar(select(Pool.sealed_credentials)))).token

    hub = started(data, cleanup)
    assert lacking(hub, facts["names"]) == []
    assert [name for name in PAGES.split() if not hub.admin.get(f"/{name}").is_success] == []
    assert hub.admin.get(f"/tasks/{facts['task_id']}/logs").text == facts["task_log"]

    cleanup.enter_context(simulated(BLUEPRINTS[0], server, hub.url))
    container = hub.await_state(facts["container"], "running")
    assert facts["container"].items() <= container.items()
    scraped = surfaces.metrics(hub.admin.get(f"{hub.url}/metrics").text)
    assert list(breaks.metrics(read(release, "metrics"), scraped)) == []
    for action, state in (("stop", "stopped"), ("start", "running")):
        ok(hub.admin.post(f"/containers/{container['id']}/{action}"))
        hub.await_state(container, state)


@each_release
def test_its_backup_restores_and_its_agent_tells_what_came_after(release, tmp_path, cleanup):
    facts = read(release, "facts")
    restore(tmp_path / "hub", None, release / "backup.zip")
    hub = started(tmp_path / "hub", cleanup)
    assert hub.admin.get(f"/tasks/{facts['task_id']}/logs").text == facts["task_log"]
    assert lacking(hub, facts["names"]) == ["after-the-backup"]
    cleanup.enter_context(simulated(BLUEPRINTS[0], unpack(release, "server", tmp_path / "server"), hub.url))
    wait_until(lambda: not lacking(hub, facts["names"]), "the later container to be adopted")

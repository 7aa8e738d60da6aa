import shutil
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner
from sqlalchemy import update
from sqlalchemy.orm import Session

from gpuyard import __version__
from gpuyard.agent import folder
from gpuyard.cli.main import main
from gpuyard.hub.auth.rules import issue
from gpuyard.hub.backups import archive
from gpuyard.hub.backups.restoring import restore
from gpuyard.hub.errors import CannotStart
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.copying import revision_of
from gpuyard.hub.store.folder import database_url
from gpuyard.hub.store.migrate import MIGRATIONS, known_revisions
from gpuyard.hub.store.store import Store
from gpuyard.hub.users.tables import User
from tests.backups.test_files import everything, open_and_close
from tests.hub.harness import ok
from tests.lab.database import with_tables

pytestmark = pytest.mark.on_sqlite

TODAY = known_revisions()[-1]
NEXT = f"{int(TODAY) + 1:04}"
# SQLite alters a column by making its table anew, and other tables refer to this one.
NEXT_MIGRATION = f"""
import sqlalchemy as sa
from alembic import op

revision, down_revision = "{NEXT}", "{TODAY}"


def upgrade():
    op.execute("UPDATE users SET role = 'viewer'")
    with op.batch_alter_table("users") as users:
        users.alter_column("role", nullable=True, existing_type=sa.String())
    op.create_table("colours", sa.Column("name", sa.String()))
"""


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The folder of an older hub, with a user and a token, for one that has a migration more."""
    data = with_tables(tmp_path / "hub", "sqlite")
    with closing(Store(database_url(data, None))) as store, Session(store.engine) as db, db.begin():
        db.add(user := User(username="user1", uid=2000, role="admin"))
        db.flush()
        issue(db, user.id)
    (data / "version").write_text("0.0.9\n")
    for name in ("history.db", "usage.db"):
        with closing(sqlite3.connect(data / name)) as db:
            db.execute("CREATE TABLE figures (value)")
    (data / "results").mkdir()
    (data / "results/log").write_text("kept")
    migrations = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    (migrations / f"versions/v{NEXT}_colours.py").write_text(NEXT_MIGRATION)
    monkeypatch.setattr("gpuyard.hub.store.migrate.MIGRATIONS", migrations)
    return data


def roles_with_tokens(data):
    with closing(sqlite3.connect(data / "gpuyard.db")) as db:
        return db.execute("SELECT role FROM users JOIN tokens ON users.id = user_id").fetchall()


def test_old_data_is_backed_up_and_then_migrated_and_that_backup_is_the_way_back(old):
    for _ in range(2):
        open_and_close(old)
    assert revision_of(old / "gpuyard.db") == NEXT
    assert roles_with_tokens(old) == [("viewer",)]
    assert (old / "version").read_text().strip() == __version__
    (file,) = (old / "backups").iterdir()
    with archive.checked(file) as reader:
        assert sorted(reader.names) == ["gpuyard.db", "history.db", "usage.db", "version"]
    restore(old, None, file)
    assert (revision_of(old / "gpuyard.db"), (old / "version").read_text()) == (TODAY, "0.0.9\n")
    assert (old / "results/log").read_text() == "kept"


def test_with_no_backup_there_is_no_migration(old):
    (old / "usage.db").write_text("damaged")
    with pytest.raises(CannotStart, match=r"only after a backup.*usage\.db"):
        open_and_close(old)
    assert (revision_of(old / "gpuyard.db"), (old / "version").read_text()) == (TODAY, "0.0.9\n")


def test_a_migration_that_fails_changes_nothing(old):
    with closing(sqlite3.connect(old / "gpuyard.db")) as db:
        db.execute("CREATE TABLE colours (in_the_way)")
    with pytest.raises(CannotStart, match="already exists"):
        open_and_close(old)
    assert roles_with_tokens(old) == [("admin",)]
    assert (revision_of(old / "gpuyard.db"), (old / "version").read_text()) == (TODAY, "0.0.9\n")


@pytest.mark.parametrize("sign", ["version", "revision", "revision after a crash"])
def test_a_newer_hubs_data_is_refused_byte_for_byte_untouched(tmp_path, sign):
    data = with_tables(tmp_path / "hub")
    if sign == "version":
        (data / "version").write_text("99.1.0\n")
    else:
        with closing(sqlite3.connect(data / "gpuyard.db", isolation_level=None)) as db:
            db.execute("UPDATE alembic_version SET version_num = '9999'")
            if sign != "revision":
                data = shutil.copytree(data, tmp_path / "crashed")
    before = everything(data)
    with pytest.raises(CannotStart, match="newer gpuyard"):
        open_and_close(data)
    assert everything(data) == before


def test_a_newer_agents_data_is_refused_byte_for_byte_untouched(tmp_path):
    with folder.locked(tmp_path):
        mark = tmp_path / "format.json"
        mark.write_text(mark.read_text().replace('"format":1', '"format":99'))
    before = everything(tmp_path)
    with pytest.raises(folder.FolderError, match="newer gpuyard"), folder.locked(tmp_path):
        pass
    assert everything(tmp_path) == before


def test_only_the_agents_that_are_older_than_the_hub_are_listed(hub):
    for name, version in (("old", "0.0.10"), ("same", __version__), ("new", "99.0"), ("never-heard", None)):
        id_ = hub.puppet(name).id
        hub.write(lambda db, id_=id_, v=version: db.execute(update(Server).filter_by(id=id_).values(agent_version=v)))
    found = ok(hub.admin.get("/lagging-agents"))["items"]
    assert [(each["server_name"], each["agent_version"]) for each in found] == [("old", "0.0.10")]
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": hub.admin.headers["Authorization"].removeprefix("Bearer ")}
    _, *rows = CliRunner().invoke(main, ["servers", "lagging"], env=env).stdout.splitlines()
    assert [row.split() for row in rows] == [["old", "offline", "0.0.10", __version__]]

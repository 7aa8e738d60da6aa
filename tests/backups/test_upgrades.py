import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from click.testing import CliRunner
from sqlalchemy import create_engine, update

from gpuyard import __version__
from gpuyard.agent import folder
from gpuyard.cli.main import main
from gpuyard.hub.backups import archive
from gpuyard.hub.backups.restoring import restore
from gpuyard.hub.errors import CannotStart
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.store.copying import revision_of
from gpuyard.hub.store.migrate import MIGRATIONS, known_revisions
from tests.backups.test_files import everything, open_and_close
from tests.hub.harness import ok
from tests.lab.database import with_tables

pytestmark = pytest.mark.on_sqlite


@pytest.fixture(scope="module")
def first_tables(tmp_path_factory):
    data = tmp_path_factory.mktemp("old")
    engine = create_engine(f"sqlite:///{data}/gpuyard.db")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0001")
    engine.dispose()
    (data / "version").write_text("0.0.9\n")
    for name in ("history.db", "usage.db"):
        with closing(sqlite3.connect(data / name)) as db:
            db.execute("CREATE TABLE figures (value)")
    (data / "results").mkdir()
    (data / "results/log").write_text("kept")
    return data


@pytest.fixture
def old(first_tables, tmp_path):
    return shutil.copytree(first_tables, tmp_path / "hub")


def test_old_data_is_backed_up_and_then_migrated_and_that_backup_is_the_way_back(old):
    for _ in range(2):
        open_and_close(old)
    assert revision_of(old / "gpuyard.db") == known_revisions()[-1]
    assert (old / "version").read_text().strip() == __version__
    (file,) = (old / "backups").iterdir()
    with archive.checked(file) as reader:
        assert sorted(reader.names) == ["gpuyard.db", "history.db", "usage.db", "version"]
    restore(old, None, file)
    assert (revision_of(old / "gpuyard.db"), (old / "version").read_text()) == ("0001", "0.0.9\n")
    assert (old / "results/log").read_text() == "kept"


def test_with_no_backup_there_is_no_migration(old):
    (old / "usage.db").write_text("damaged")
    with pytest.raises(CannotStart, match=r"only after a backup.*usage\.db"):
        open_and_close(old)
    assert (revision_of(old / "gpuyard.db"), (old / "version").read_text()) == ("0001", "0.0.9\n")


def test_a_migration_that_fails_changes_nothing(old):
    with closing(sqlite3.connect(old / "gpuyard.db")) as db:
        db.execute("CREATE TABLE restores (in_the_way)")
    with pytest.raises(CannotStart, match="already exists"):
        open_and_close(old)
    with closing(sqlite3.connect(old / "gpuyard.db")) as db:
        assert db.execute("SELECT count(*) FROM templates").fetchone() == (0,)
    assert (revision_of(old / "gpuyard.db"), (old / "version").read_text()) == ("0001", "0.0.9\n")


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

"""A database that will not do gets one sentence, with no password in it."""

import shlex
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner
from sqlalchemy import NullPool, text

from gpuyard.cli.main import main
from gpuyard.hub.store import migrate, suitable
from gpuyard.hub.store.engines import open_engine
from gpuyard.hub.store.folder import database_url
from tests.backups.test_files import command, refusal
from tests.hub.harness import RunningHub
from tests.lab import free_port
from tests.lab.database import new_postgres, with_tables
from tests.lab.postgres import DATABASE_PASSWORD, shared


def ask(url, statement):
    return shared().ask(statement, url.rpartition("/")[2])


def tables_of(url):
    return {name for (name,) in ask(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}


def complaint(data, url):
    said = refusal("hub", "--init-only", "--data", data, "--database", url)
    assert DATABASE_PASSWORD not in said
    assert not (data / "database.url").exists()
    return said


def test_the_variable_names_the_database_and_the_folder_remembers_it(tmp_path):
    url, data = new_postgres(empty=True), tmp_path / "hub"
    env = {"GPUYARD_DATABASE": url.replace("postgresql:", "postgres:")}
    assert "with the password" in CliRunner().invoke(main, ["hub", "--init-only", "--data", data], env=env).output
    assert (data / "database.url").stat().st_mode & 0o777 == 0o600
    first_hash = ask(url, "SELECT password_hash FROM users")

    assert command("hub", "--init-only", "--data", data).output == ""
    assert "Sign in as admin" in command("recover-admin", "--data", data).output
    assert ask(url, "SELECT password_hash FROM users") != first_hash
    assert list(data.glob("*.db*")) == []


def test_a_site_s_limit_on_statements_does_not_end_a_migration(tmp_path, monkeypatch):
    url, limits = database_url(tmp_path, f"{new_postgres(empty=True)}?options=-cstatement_timeout%3D60s"), []
    monkeypatch.setattr(migrate, "make_tables", lambda db, _: limits.append(db.scalar(text("SHOW statement_timeout"))))
    migrate.migrate(open_engine(url, poolclass=NullPool))
    assert limits == ["0"]


def test_a_hub_can_live_in_a_schema_beside_another_program(tmp_path):
    url = new_postgres(empty=True)
    ask(url, "CREATE TABLE users (theirs text); CREATE SCHEMA yard AUTHORIZATION gpuyard")
    own = f"{url}?options=-csearch_path%3Dyard&sslmode=prefer"
    assert "with the password" in command("hub", "--init-only", "--data", tmp_path / "hub", "--database", own).output
    assert command("backup", "--data", tmp_path / "hub", tmp_path / "backup.zip").exit_code == 0
    assert command("restore", "--data", tmp_path / "hub", tmp_path / "backup.zip").exit_code == 0
    assert (tables_of(url), ask(url, "SELECT username FROM yard.users")) == ({"users"}, [("admin",)])
    assert "SSL" in complaint(tmp_path / "other", own.replace("prefer", "require"))  # the lab's server has none


def test_the_folder_of_a_standby_remembers_it_too(tmp_path):
    with closing(RunningHub(with_tables(tmp_path / "active", "postgresql"))) as hub:
        url = (hub.data / "database.url").read_text().strip()
        assert "standby" in command("hub", "--init-only", "--data", tmp_path / "other", "--database", url).output
    assert (tmp_path / "other/database.url").read_text().strip() == url


def test_a_missing_driver_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    line = complaint(tmp_path, "postgresql://gpuyard@127.0.0.1/gpuyard").split("`")[-2]
    assert shlex.split(line) == [sys.executable, "-m", "pip", "install", "psycopg[binary]"]


def test_a_server_that_is_not_there_a_wrong_password_and_a_wrong_name_are_named(tmp_path):
    url = new_postgres(empty=True)
    assert "refused" in complaint(tmp_path, url.replace(str(shared().port), str(free_port())))
    assert "password authentication failed" in complaint(tmp_path, url.replace("@", "-mistyped@"))
    assert "does not exist" in complaint(tmp_path, f"{url}_mistyped?password={DATABASE_PASSWORD}")


@pytest.mark.parametrize("password", ["first@second", "first@second/third"])
def test_no_part_of_a_password_with_an_at_sign_is_taken_for_the_host(tmp_path, password):
    said = complaint(tmp_path, f"postgresql://gpuyard:{password}@127.0.0.1:{free_port()}/gpuyard?hostaddr=127.0.0.1")
    assert ("%40" in said, "second" in said) == (True, False)


def test_another_encoding_and_an_old_server_are_refused(tmp_path, monkeypatch, cleanup):
    latin = shared().empty_database("TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C' LOCALE_PROVIDER libc")
    cleanup.callback(shared().drop, latin)
    assert "has the encoding LATIN1" in complaint(tmp_path, latin)
    monkeypatch.setattr(suitable, "OLDEST_SERVER", 99)
    assert "needs 99 or newer" in complaint(tmp_path, latin)
    assert tables_of(latin) == set()


@pytest.mark.parametrize("theirs", [{"invoices"}, {"invoices", "alembic_version"}], ids=len)
def test_another_programs_tables_are_left_alone(tmp_path, theirs):
    url = new_postgres(empty=True)
    ask(url, ";".join(f"CREATE TABLE {name} (version_num text)" for name in theirs))
    assert "another program's tables, such as invoices" in complaint(tmp_path, url)
    assert tables_of(url) == theirs


def test_a_hub_on_sqlite_does_not_begin_anew_in_an_empty_database(tmp_path):
    assert command("hub", "--init-only", "--data", with_tables(tmp_path, "sqlite")).exit_code == 0
    assert "gpuyard move-database" in complaint(tmp_path, new_postgres(empty=True))

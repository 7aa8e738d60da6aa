"""Brings a database to this version's tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from gpuyard.hub.errors import CannotStart

MIGRATIONS = Path(__file__).with_name("migrations")


def known_revisions() -> list[str]:
    return sorted(file.name[1:5] for file in MIGRATIONS.glob("versions/v*.py"))  # v0001_first_tables.py is 0001


def migrate(engine: Engine, to: str | None = None) -> None:
    """All of them or none."""
    known = known_revisions()
    with _remaking_tables(engine) as connection:
        revision = revision_in(connection)
        if revision not in {None, *known}:
            raise CannotStart("This database was written by a newer gpuyard; upgrade gpuyard to open it.")
        if revision != (to or known[-1]):
            make_tables(connection, to or known[-1])


@contextmanager
def _remaking_tables(engine: Engine) -> Iterator[Connection]:
    """SQLite alters a table by making it anew, and will not drop the old one while foreign keys are enforced."""
    with engine.execution_options(writes=True).connect() as connection:
        if engine.name != "sqlite":
            with connection.begin():
                connection.exec_driver_sql("SET LOCAL statement_timeout = 0")  # a site's is for short statements
                yield connection
            return
        driver = connection.connection.cursor()  # the pragma does nothing inside a transaction
        driver.execute("PRAGMA foreign_keys=OFF")
        try:
            with connection.begin():
                yield connection
        finally:
            driver.execute("PRAGMA foreign_keys=ON")


def revision_in(connection: Connection) -> str | None:
    """Alembic could tell, but loading it is a sixth of the hub's start."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def make_tables(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)

"""How each kind of database is connected to, and how its transactions begin."""

from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

from gpuyard.hub.errors import DatabaseAway

# By default libpq notices a machine that is gone after a quarter of an hour.
_UNLESS_GIVEN = {
    "application_name": "gpuyard",
    "client_encoding": "utf8",
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
}


def is_postgres(url: URL) -> bool:
    return url.get_backend_name() == "postgresql"


def shown(url: URL) -> str:
    """For a message. A password can also stand in the query."""
    if not is_postgres(url):
        return url.database or ""
    return URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()


def cause_of(error: DBAPIError | DatabaseAway) -> str:
    """The driver's own first line."""
    cause = error.orig if isinstance(error, DBAPIError) else error.__cause__ or error
    return str(cause).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")


def open_engine(url: URL, **pool: Any) -> Engine:
    """A transaction sees one moment. To write, ask for `execution_options(writes=True)`."""
    if is_postgres(url):
        return _postgres(url, **pool)
    engine = create_engine(url, hide_parameters=True, **pool)
    event.listen(engine, "connect", _prepare_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # or the driver would begin transactions itself, and too late
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "busy_timeout=10000"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # After a plain BEGIN, a transaction that reads and then writes fails if anything else wrote in between.
    if connection.get_execution_options().get("writes"):
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.connection.cursor().execute("BEGIN")  # it cannot fail, and through SQLAlchemy it costs a query


def _postgres(url: URL, **pool: Any) -> Engine:
    unset = {name: value for name, value in _UNLESS_GIVEN.items() if name not in url.query}
    engine = create_engine(url, hide_parameters=True, use_native_hstore=False, connect_args=unset, **pool)
    event.listen(engine, "begin", _begin_postgres)
    return engine


def _begin_postgres(connection: Connection) -> None:
    from psycopg import IsolationLevel

    driver: Any = connection.connection.driver_connection
    writes = bool(connection.get_execution_options().get("writes"))
    if driver.read_only != (not writes):
        driver.isolation_level = IsolationLevel.READ_COMMITTED if writes else IsolationLevel.REPEATABLE_READ
        driver.read_only = not writes

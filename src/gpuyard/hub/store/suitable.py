"""What a PostgreSQL database must be, before anything is written to it."""

from sqlalchemy import Connection, inspect

from gpuyard.hub.errors import CannotStart
from gpuyard.hub.store.engines import shown

OLDEST_SERVER = 14
_OF_EVERY_VERSION = {"alembic_version", "join_tokens", "gpus"}  # other programs use Alembic too


def data_tables(connection: Connection) -> set[str]:
    """Those of its schema, but for the ones by which hubs take turns."""
    return {name for name in inspect(connection).get_table_names() if not name.startswith("hubs_")}


def require_suitable(connection: Connection) -> None:
    where, (version, *_) = shown(connection.engine.url), connection.dialect.server_version_info or (0,)
    if int(version) < OLDEST_SERVER:
        raise CannotStart(f"{where} is on PostgreSQL {version}, and gpuyard needs {OLDEST_SERVER} or newer.")
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
        raise CannotStart(f"{where} has the encoding {encoding}; make one with `createdb -E UTF8 -T template0`.")
    if (tables := data_tables(connection)) and not tables >= _OF_EVERY_VERSION:
        example = min(tables - {"alembic_version"} or tables)
        raise CannotStart(f"{where} holds another program's tables, such as {example}; give gpuyard an empty database.")

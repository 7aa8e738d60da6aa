"""A test hub's database, of either kind, with what hubs need not each do again: migrations, and compiling queries."""

import contextlib
import functools
import tempfile
from importlib import import_module
from pathlib import Path

from sqlalchemy import URL, Engine, event, make_url
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite
from sqlalchemy.util import LRUCache

from gpuyard.hub.store import remembered

KINDS = ("sqlite", "postgresql")
_COMPILED = LRUCache(5000)
_uses = [("sqlite", contextlib.ExitStack())]


def _as_one(dialect):
    """SQLAlchemy keys a compiled query by its engine's dialect, so all of a kind count as one."""

    class Alike(dialect):
        supports_statement_cache = True

        def __eq__(self, other):
            return isinstance(other, Alike)

        def __hash__(self):
            return 0

    return Alike


@functools.cache
def __getattr__(name):
    """The registry asks for these two, and only then is PostgreSQL's driver loaded."""
    if name not in KINDS:
        raise AttributeError(name)
    return _as_one(SQLiteDialect_pysqlite if name == "sqlite" else import_module("gpuyard.hub.store.postgres").Dialect)


registry.register("sqlite", __name__, "sqlite")
registry.register("postgresql.psycopg", __name__, "postgresql")
event.listen(Engine, "engine_connect", lambda connection: connection.execution_options(compiled_cache=_COMPILED))


@contextlib.contextmanager
def using(kind):
    """Meanwhile, each new data folder gets a database of this kind. Those in PostgreSQL are dropped afterwards."""
    with contextlib.ExitStack() as stack:
        _uses.append((kind, stack))
        stack.callback(_uses.pop)
        yield kind


def new_postgres(*, empty=False):
    """The URL of a database, which lasts as long as the innermost `using`."""
    from tests.lab.postgres import shared

    url = shared().empty_database() if empty else shared().database()
    _uses[-1][1].callback(shared().drop, url)
    return url


def with_tables(data, kind=None):
    """The data folder `data`. If it has no database, it gets an empty one that is spared every migration."""
    database = data / "gpuyard.db"
    if database.exists() or remembered.recall(data):
        return data
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (kind or _uses[-1][0]) == "postgresql":
        remembered.remember(data, make_url(new_postgres()))
    else:
        database.touch(mode=0o600)
        database.write_bytes(_migrated())
    return data


@functools.cache
def _migrated():
    from gpuyard.hub.store.migrate import migrate
    from gpuyard.hub.store.store import Store

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "gpuyard.db")
        with contextlib.closing(Store(URL.create("sqlite", database=str(file)))) as store:
            migrate(store.engine)
        return file.read_bytes()
